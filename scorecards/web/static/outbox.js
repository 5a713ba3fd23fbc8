// Taps that are not known to be saved. Each is stored until the server has answered it, and they
// are sent in order. The server knows a repeat by its key.

const PREFIX = `${document.body.dataset.storage} tap `;
const REFUSED = `${document.body.dataset.storage} refused `;
const PATIENCE = 8000;
const PAUSE = 700;

let isSending = false;
let timer;

// An item for each, so that two tabs cannot write over one another's.
function stored(prefix) {
  return Object.keys(localStorage)
    .filter((name) => name.startsWith(prefix))
    .map((name) => JSON.parse(localStorage.getItem(name)))
    .filter(Boolean)
    .sort((one, other) => one.number - other.number);
}

export const waiting = () => stored(PREFIX);

// They are kept until somebody has read them.
export const refused = () => stored(REFUSED);
export const dismiss = (key) => localStorage.removeItem(REFUSED + key);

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
      if (!response.ok && localStorage.getItem(PREFIX + item.tap.key)) {
        localStorage.setItem(REFUSED + item.tap.key, JSON.stringify({ ...item, answer }));
        renumberAfter(item.tap, response.headers.has("Moved-On"));
      }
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

// The player's later scores have counted on this tap, and none of them has been sent yet.
function renumberAfter(refusal, hasMovedOn) {
  const shift = hasMovedOn ? 0 : ({ score: -1, undo: 1 }[refusal.do] ?? 0);
  for (const item of shift ? waiting() : []) {
    const { tap } = item;
    const isTheirs = tap.since === refusal.since && tap.player === refusal.player;
    if (isTheirs && tap.do === "score" && tap.key !== refusal.key) {
      tap.turn += shift;
      localStorage.setItem(PREFIX + tap.key, JSON.stringify(item));
    }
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
