// What the page shows of the game, and which of its seats are this phone's.

import * as outbox from "./outbox.js";

const SEATS = `${document.body.dataset.storage} seats`;

export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

export const follows = !document.body.dataset.query;
export const facts = () => $("#game")?.dataset;
export const players = () => JSON.parse(facts()?.players ?? "[]");
export const up = () => (facts()?.up ? players()[facts().up] : undefined);
export const nameOf = (player) => player.names[player.names.length - 1];

// A seat is known by its card at the table where it was last seen, and at any other by its name.
const seats = () => JSON.parse(localStorage.getItem(SEATS) ?? "[]");
const fold = (name) => name.normalize("NFKC").toLowerCase();
const seatOf = (player) => ({ since: facts().since, card: player.names[0], name: nameOf(player) });
const isFor = (player) => (seat) =>
  seat.since === facts().since ? seat.card === player.names[0] : fold(seat.name) === fold(nameOf(player));
const keep = (kept) => localStorage.setItem(SEATS, JSON.stringify(kept));

export const isMine = (player) => !player.isBot && seats().some(isFor(player));
export const mine = () => players().filter(isMine);
// A phone with no seat is one that is passed round.
export const mayMove = (player) => !player.isBot && (isMine(player) || !mine().length);

export function setMine(player, is) {
  const others = seats().filter((seat) => !isFor(player)(seat));
  keep(is ? [...others, seatOf(player)] : others);
}

// For a player whom the page does not show yet.
export const claim = (name) => keep([...seats(), { name }]);

// A rematch knows a player only by the newest name.
export function keepUpWithRenames() {
  for (const player of mine()) {
    const seat = seats().find(isFor(player));
    const isStale = seat.since !== facts().since || seat.name !== nameOf(player);
    if (isStale && document.hasFocus()) setMine(player, true); // Or two tabs would take turns.
  }
}

// The start of a tap, as the page is now. By a player's first name, which a rename leaves valid.
export function about(player) {
  const { table, since } = facts();
  const own = player && isMine(player) ? player : mine()[0];
  return { table, since, follows, by: own ? nameOf(own) : null, player: player?.names[0] };
}

// An answer may come before the view that has its move. The next tap must count that move too.
export const justSaved = new Set();

// This player's entries that the page may not show yet.
export function unsent(player) {
  const isTheirs = (tap) => tap.since === facts().since && tap.player === player.names[0];
  for (const tap of justSaved) if (isTheirs(tap) && player.moves >= tap.shownAt) justSaved.delete(tap);
  return [...justSaved, ...outbox.waiting().map((item) => item.tap)].filter(isTheirs);
}

export function element(tag, text, attributes = {}) {
  const made = document.createElement(tag);
  made.textContent = text;
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

// The second tap of a double tap must not land on whatever the first has brought there.
let settling;
export function settle(milliseconds = 450) {
  document.documentElement.classList.add("settling");
  clearTimeout(settling);
  settling = setTimeout(() => document.documentElement.classList.remove("settling"), milliseconds);
}

export function show(id, title) {
  closeDialogs();
  if (title) $(`#${id}-title`).textContent = title;
  $(`#${id}`).showModal();
}

export function closeDialogs() {
  settle();
  for (const dialog of $$("dialog[open]")) dialog.close();
}

export function send(tap, label) {
  closeDialogs();
  outbox.add(tap, label);
}

export function isSure(question) {
  const dialog = $("#question");
  $("p", dialog).textContent = question;
  dialog.returnValue = "";
  dialog.showModal();
  settle();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

// Unlike a tap, a question is of no use later. It throws what is to be said.
export async function ask(question) {
  const response = await outbox.post("/ask", question).catch(() => {
    throw new Error("That needs the table, which cannot be reached just now.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}
