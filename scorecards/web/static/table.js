// The table's page. The server draws it; this adds what is the phone's own, and sends its taps.

import * as entry from "./entry.js";
import * as evening from "./evening.js";
import { $, $$, about, ask, claim, element, facts, follows, isMine, isSure, keepUpWithRenames } from "./game.js";
import { justSaved, mayMove, mine, nameOf, players, send, setMine, settle, unsent, up } from "./game.js";
import { morph } from "./morph.js";
import * as outbox from "./outbox.js";
import { follow } from "./stream.js";

const { query } = document.body.dataset;
const status = { isInTouch: true, shutOut: "", isStuck: false, why: "", news: "", newsOf: "" };
let roll = {}; // The dice that this phone holds, and its hint, for one roll.
let review = {}; // Of one state of the game.
let html = $("#live").innerHTML;

const rollNow = () => JSON.stringify([facts()?.since, up()?.names[0], up()?.moves]);
const gameNow = () => JSON.stringify([facts()?.since, players().map((player) => player.moves)]);
const lastToScore = () =>
  mine().filter((player) => player.turns).sort((one, other) => other.lastScore - one.lastScore)[0];

const actions = {
  ...entry.actions,
  ...evening.actions,
  close: (button) => (button.closest("dialog").close(), settle()),
  yes: (button) => (button.closest("dialog").close("yes"), settle()),
  dismiss: (button) => (outbox.dismiss(button.dataset.key), settle(), draw()),

  seat(button) {
    const player = players()[button.dataset.seat];
    setMine(player, !isMine(player));
    settle();
    draw();
  },

  async undo() {
    const player = lastToScore();
    const tap = { do: "undo", ...about(player), moves: player.moves, turn: player.turns };
    if (await isSure(player.undoing)) send(tap, `Undoing ${nameOf(player)}'s score`);
  },

  hold(button) {
    const place = $$("#tray button").indexOf(button);
    roll.held[place] = !roll.held[place];
    draw();
  },

  roll() {
    const held = "boxes" in facts() ? faces().filter((_, place) => roll.held[place]) : [];
    send({ do: "roll", ...about(up()), moves: up().moves, hold: held }, `${nameOf(up())}'s roll`);
    settle(900); // The button stays under the finger, and nobody needs it again so soon.
  },

  async hint() {
    const [meant, shown] = [roll, faces()];
    const { text, hold } = (await entry.hint(up(), null, $("#prompt"))) ?? {};
    meant.hint = text;
    if (hold) meant.held = shown.map((face) => hold.includes(face) && !!hold.splice(hold.indexOf(face), 1));
    draw();
  },

  async review() {
    const meant = (review = { of: gameNow(), parts: ["Thinking…"] });
    draw();
    meant.parts = await ask({ ask: "review", table: facts().table }).catch((error) => [error.message]);
    draw();
  },

  kill: (button) => (settle(), showProcesses(outbox.post(`/kill${query}`, { path: button.dataset.path }))),
};
const forms = { ...entry.forms, ...evening.forms };

const faces = () => $$("#tray button").map((die) => Number(die.dataset.face));

// Not `disabled`, which would take the keyboard's focus away after each move.
const setUsable = (button, is) => button?.setAttribute("aria-disabled", !is);

function draw() {
  morph($("#live"), html);
  if (facts()) {
    drawSeats();
    drawDice();
    drawReview();
  }
  drawStatus();
  drawRefusals();
}

function drawSeats() {
  keepUpWithRenames();
  players().forEach((player, seat) => {
    $(`[data-seat="${seat}"]`).setAttribute("aria-pressed", isMine(player));
    for (const tap of unsent(player)) {
      const row = $$("#game tbody tr").find(({ dataset: { box, turn } }) =>
        tap.box ? box === tap.box : turn && Number(turn) === tap.turn,
      );
      const cell = tap.do === "undo" ? null : row?.cells[seat + 1].firstElementChild;
      cell?.setAttribute("data-unsent", tap.points ?? "…");
      setUsable(cell, false);
    }
  });
  setUsable($("[data-do=enter]"), entry.whoMayEnter());
  const last = lastToScore();
  setUsable($("[data-do=undo]"), last && !unsent(last).length);
  $("#join-in").hidden = mine().length > 0;
  $("[data-do=undo]").hidden = !mine().length;
}

function drawDice() {
  const dice = $$("#tray button");
  if (roll.of !== rollNow()) roll = { of: rollNow(), held: dice.map((die) => "held" in die.dataset) };
  const mayPlay = up() && mayMove(up()) && !unsent(up()).length;
  for (const button of [...dice, ...$$("[data-of-turn], .offer")]) {
    setUsable(button, mayPlay && !("fixed" in button.dataset));
  }
  dice.forEach((die, place) => die.setAttribute("aria-pressed", roll.held[place]));
  if ("boxes" in facts() && dice.length && roll.held.every(Boolean)) setUsable($("[data-do=roll]"), false);
  if (roll.hint) $("#prompt").textContent = roll.hint;
  if (dice.length && up() && !up().isBot && !mayMove(up())) {
    $("#prompt").append(` To play for ${nameOf(up())}, tap that name.`);
  }
}

function drawReview() {
  if (review.of === gameNow()) {
    $("#review").replaceChildren(...review.parts.map((text) => element("pre", text)));
  }
}

function drawStatus() {
  const labels = outbox.waiting().map((item) => item.label);
  const [kind, text] = labels.length
    ? status.isStuck
      ? ["unsent", `Not sent: ${labels.length} waiting (${labels.join("; ")}). ${status.why}`]
      : ["", "Sending…"]
    : !status.isInTouch
      ? ["unsent", status.shutOut || "The table cannot be reached. Trying again…"]
      : status.news && status.newsOf === facts()?.table
        ? ["saved", status.news]
        : ["", facts() && !mine().length ? "Tap your name above, or join." : ""];
  $("#status").className = kind;
  if ($("#status").textContent !== text) $("#status").textContent = text;
}

function onView(newest) {
  const [wasOpen, since] = [facts() && !("finished" in facts()), facts()?.since];
  html = newest;
  draw();
  if (facts()?.since !== since) settle(); // It is another sheet that now lies under the finger.
  else if (wasOpen && !$("#review").hidden) actions.review();
}

function onTouch(isInTouch, shutOut = isInTouch ? "" : status.shutOut) {
  if (isInTouch && !status.isInTouch) outbox.send();
  Object.assign(status, { isInTouch, shutOut });
  drawStatus();
}

function onSaved({ tap, answer: { news, table, seat, moves, isInPlay } }) {
  Object.assign(status, { isStuck: false, news: `Saved. ${news}`, newsOf: table ?? tap.table });
  if (moves) justSaved.add({ ...tap, shownAt: moves });
  if (seat) claim(seat);
  draw();
  // A game with rolled dice may be one of several, so its phone keeps to it.
  const wanted = isInPlay && !tap.rolled ? "" : `?table=${encodeURIComponent(table)}`;
  if (table && (wanted || !follows)) location.assign(location.pathname + wanted);
}

function drawRefusals() {
  const refusals = outbox.refused();
  const shown = $$("#refusals button").map((button) => button.dataset.key);
  if (`${shown}` === `${refusals.map(({ tap }) => tap.key)}`) return;
  $("#refusals").replaceChildren(
    ...refusals.map(({ tap, label, answer }) => {
      const refusal = element("div", "");
      const button = element("button", "OK", { "data-do": "dismiss", "data-key": tap.key });
      refusal.append(element("p", `Refused (${label}). ${answer}`), button);
      return refusal;
    }),
  );
}

async function showProcesses(request) {
  const response = await request.catch(() => undefined);
  if (response?.ok) morph($("#processes div"), await response.text());
}

async function watchProcesses() {
  if ($("#processes").open && !document.hidden) await showProcesses(fetch(`/processes${query}`));
  setTimeout(watchProcesses, 1000);
}

addEventListener("click", ({ target }) => {
  const button = target.closest("button[data-do], .sheet td button");
  if (button && button.getAttribute("aria-disabled") !== "true") actions[button.dataset.do ?? "cell"](button);
});
addEventListener("submit", (event) => {
  event.preventDefault();
  forms[event.target.dataset.form](new FormData(event.target));
});
addEventListener("tap-sending", () => ((status.news = ""), draw()));
addEventListener("tap-saved", ({ detail }) => onSaved(detail));
addEventListener("tap-refused", () => (Object.assign(status, { isStuck: false, news: "" }), draw()));
addEventListener("tap-unsent", ({ detail }) => (Object.assign(status, { isStuck: true, why: detail }), draw()));
addEventListener("online", outbox.send);
addEventListener("storage", draw); // Another tab has changed the seats or the taps.

history.replaceState(null, "", location.pathname + query); // The secret is in the cookie now.
draw();
follow(`/events${query}`, onView, onTouch);
outbox.send();
if ($("#processes")) watchProcesses();
