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

const seats = () => JSON.parse(localStorage.getItem(SEATS) ?? "[]");
export const isMine = (player) => !player.isBot && player.names.some((n) => seats().includes(n));
export const mine = () => players().filter(isMine);
// A phone with no seat is one that is passed round.
export const mayMove = (player) => !player.isBot && (isMine(player) || !mine().length);

export function setMine(names, is) {
  const others = seats().filter((name) => !names.includes(name));
  localStorage.setItem(SEATS, JSON.stringify(is ? [...others, ...names] : others));
}

// A rematch knows a player only by the newest name.
export function keepUpWithRenames() {
  for (const player of mine()) if (!seats().includes(nameOf(player))) setMine(player.names, true);
}

// The start of a tap, as the page is now. By a player's first name, which a rename leaves valid.
export function about(player) {
  const { table, since } = facts();
  const own = player && isMine(player) ? player : mine()[0];
  return { table, since, follows, by: own ? nameOf(own) : null, player: player?.names[0] };
}

// An answer may come before the view that has its move. The next tap must count that move too.
export const justSaved = new Set();
const isShown = (tap, player) =>
  Number.isInteger(tap.moves) ? player.moves > tap.moves : tap.do !== "score" || player.turns >= tap.turn;

// This player's entries that the page may not show yet.
export function unsent(player) {
  const isTheirs = (tap) => tap.since === facts().since && tap.player === player.names[0];
  for (const tap of justSaved) if (isTheirs(tap) && isShown(tap, player)) justSaved.delete(tap);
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
export function settle() {
  document.documentElement.classList.add("settling");
  clearTimeout(settling);
  settling = setTimeout(() => document.documentElement.classList.remove("settling"), 300);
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
