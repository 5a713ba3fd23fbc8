// Taps that are not known to be saved. Each is stored until the server has answered it, and they
// are sent in order. The server knows a repeat by its key.

const PREFIX = `${document.body.dataset.storage} tap `;
const PATIENCE = 8000;
const PAUSE = 700;

let isSending = false;
let timer;

// An item for each, so that two tabs cannot write over one another's.
export function waiting() {
  return Object.keys(localStorage)
    .filter((name) => name.startsWith(PREFIX))
    .map((name) => JSON.parse(localStorage.getItem(name)))
    .filter(Boolean)
    .sort((one, other) => one.number - other.number);
}

export function add(tap, label) {
  const isSame = (item) => JSON.stringify({ ...item.tap, key: undefined }) === JSON.stringify(tap);
  if (waiting().slice(-1).some(isSame)) return; // Tapped again, as nothing seemed to happen.
  // `randomUUID` needs HTTPS.
  const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const number = (waiting().pop()?.number ?? 0) + 1;
  localStorage.setItem(PREFIX + key, JSON.stringify({ tap: { ...tap, key }, label, number }));
  tell("sending");
  send();
}

export async function send() {
  if (isSending) return;
  isSending = true;
  clearTimeout(timer);
  try {
    for (let item; (item = waiting()[0]); ) {
      const response = await post("/tap", item.tap, PATIENCE);
      const answer = await (response.ok ? response.json() : response.text());
      if (!isFinal(response.status)) throw new Later(answer);
      localStorage.removeItem(PREFIX + item.tap.key);
      tell(response.ok ? "saved" : "refused", { ...item, answer });
    }
  } catch (error) {
    tell("unsent", error instanceof Later ? error.message : "");
    timer = setTimeout(send, PAUSE);
  } finally {
    isSending = false;
  }
}

export function post(path, body, patience) {
  const timeout = new AbortController();
  if (patience) setTimeout(() => timeout.abort(), patience);
  const headers = { "Content-Type": "application/json" };
  return fetch(path, { method: "POST", headers, body: JSON.stringify(body), signal: timeout.signal });
}

class Later extends Error {}

// With 403 the link has changed, and the tap can go once the new one is scanned.
const isFinal = (status) => status < 500 && ![403, 408, 429].includes(status);
const tell = (what, detail) => dispatchEvent(new CustomEvent(`tap-${what}`, { detail }));
