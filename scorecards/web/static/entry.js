// Entering or correcting one score: by its points, by its dice, or on Greed's keypad.

import { $, $$, about, ask, element, facts, isSure, mayMove, nameOf } from "./game.js";
import { players, send, show, unsent, up } from "./game.js";

// The tap so far. It is made as the entry opens, so it means the turn that was seen then.
let entry, who, title, dice;

export const actions = {
  cell(button) {
    const row = button.closest("tr");
    const player = players()[button.parentElement.cellIndex - 1];
    const { box, turn } = row.dataset;
    const isFilled = button.classList.contains("filled");
    begin(player, row.cells[0].textContent);
    if (isFilled) {
      entry = { ...entry, do: "correct", turn: Number(turn ?? 0), was: Number(button.textContent) };
      title = `Correct ${title}`;
    }
    if (!box) return openKeypad();
    entry.box = box;
    $("#points .values").replaceChildren(
      ...button.closest("[data-values]").dataset.values.split(" ").map((points) => {
        const attributes = { "data-do": "value", "aria-current": Number(points) === entry.was };
        // The points of rolled dice are the card's to work out.
        return element("button", points, player.rolled ? attributes : { ...attributes, "data-points": points });
      }),
    );
    $("#points [data-do=byDice]").hidden = player.rolled;
    show("points", title);
  },

  enter() {
    begin(whoMayEnter());
    return "boxes" in facts() ? openDice() : openKeypad();
  },

  bank() {
    begin(up());
    save({});
  },

  value(button) {
    const { points, box = entry.box } = button.dataset;
    save(box && dice ? { box, dice } : points ? { points: Number(points) } : {});
  },

  byDice: openDice,
  face: (button) => dice.length < 5 && setDice([...dice, Number(button.dataset.face)]),
  eraseDie: () => setDice(dice.slice(0, -1)),
  digit: (button) => (keypad().value = (keypad().value + button.textContent).slice(0, 7)),
  eraseDigit: () => (keypad().value = keypad().value.slice(0, -1)),

  async hintForEntry(button) {
    const place = $(".hint", button.closest("dialog"));
    place.textContent = (await hint(who, dice, place))?.text ?? "";
  },
};

export const forms = { keypad: (fields) => save({ points: Number(fields.get("points")) }) };

export function whoMayEnter() {
  const able = players().filter((player) => player.mayScore && !player.rolled && mayMove(player));
  return able.sort((one, other) => nextTurn(one) - nextTurn(other))[0];
}

export async function hint(player, faces, place) {
  const now = players().find((other) => other.names[0] === player.names[0]) ?? player;
  if (now.question && !(await isSure(now.question))) return undefined;
  place.textContent = "Thinking…";
  const question = { ask: "hint", table: facts().table, player: player.names[0], dice: faces };
  return ask(question).catch((error) => ({ text: error.message }));
}

function begin(player, where) {
  [who, dice] = [player, undefined];
  title = where ? `${nameOf(player)}: ${where}` : nameOf(player);
  const moves = player.rolled ? player.moves : null;
  entry = { do: "score", ...about(player), turn: nextTurn(player), moves, seen: player.moves };
}

function nextTurn(player) {
  const last = unsent(player).filter((tap) => tap.do === "score" || tap.do === "undo").pop();
  if (!last) return player.turns + 1;
  return last.do === "undo" ? last.turn : Math.max(player.turns, last.turn) + 1;
}

function save(score) {
  const what = score.dice?.join("-") ?? score.points;
  send({ ...entry, ...score }, what === undefined ? title : `${title}, ${what}`);
}

const keypad = () => $("#keypad input");

function openKeypad() {
  keypad().value = $("#keypad .hint").textContent = "";
  $("#keypad [data-do=hintForEntry]").disabled = entry.do === "correct";
  show("keypad", title);
}

function openDice() {
  if (entry.do === "score") title = nameOf(who);
  setDice([]);
  show("dice", entry.do === "score" ? `${title}: the five dice` : title);
}

async function setDice(faces) {
  dice = faces;
  $$("#dice .typed use").forEach((die, n) => die.setAttribute("href", `#die${faces[n] ?? 0}`));
  $("#dice .typed span").textContent = faces.join(", ");
  $("#dice .options").replaceChildren();
  $("#dice .hint").textContent = "";
  $("#dice [data-do=hintForEntry]").disabled = faces.length < 5 || entry.do === "correct";
  if (faces.length < 5) return;
  const box = entry.do === "correct" ? entry.box : null;
  try {
    const options = await ask({ ask: "options", table: entry.table, player: entry.player, dice, box });
    if (dice === faces) $("#dice .options").replaceChildren(...options.map(option));
  } catch (error) {
    if (dice === faces) $("#dice .hint").textContent = error.message;
  }
}

function option({ box, title, points }) {
  const attributes = { "data-do": "value", "data-box": box, class: points ? "gives" : "" };
  const button = element("button", `${title} `, attributes);
  button.append(element("b", points));
  return button;
}

addEventListener("keydown", ({ key }) => {
  if (!$("#dice").open || $("#question").open) return;
  if (key === "Backspace") actions.eraseDie();
  if (/^[1-6]$/.test(key) && dice.length < 5) setDice([...dice, Number(key)]);
});
