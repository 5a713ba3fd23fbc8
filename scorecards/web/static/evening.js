// Starting a game, and changing who sits at it.

import { $, $$, about, facts, isMine, isSure, nameOf, players, send, show } from "./game.js";

let meant; // The table as it was when a form was opened.

export const actions = {
  open(button) {
    const { dialog } = button.dataset;
    for (const item of $$("[data-at-table]")) item.hidden = !facts();
    meant = facts() && about();
    const choices = players().filter((player) => dialog !== "leave" || !player.hasLeft);
    $(`#${dialog} select`)?.replaceChildren(
      ...choices.map((own) => new Option(nameOf(own), nameOf(own), false, isMine(own))),
    );
    for (const field of $$(`#${dialog} [name=name]`)) field.value = "";
    show(dialog);
  },

  newGame() {
    const form = $("#new form");
    const names = players().filter((player) => !player.isBot && !player.hasLeft).map(nameOf);
    while ($$("[name=players]", form).length < names.length) addPlayer(form);
    $$("[name=players]", form).forEach((field, n) => (field.value = names[n] ?? ""));
    showRules(form);
    show("new");
  },

  anotherPlayer: (button) => addPlayer(button.form).focus(),

  async rematch() {
    const tap = { do: "rematch", ...about() };
    if ("finished" in facts() || (await isSure("This game is not over."))) send(tap, "A rematch");
  },

  async end(button) {
    const tap = { do: "end", ...about() };
    if (await isSure(button.dataset.question)) send(tap, "Ending the game");
  },
};

export const forms = {
  new(fields) {
    const rolled = fields.get("dice") === "rolled";
    const tap = {
      do: "new",
      game: fields.get("game"),
      players: fields.getAll("players"),
      rolled,
      bots: rolled ? fields.getAll("bots") : [],
      target: fields.get("target"),
      upper_bonus: fields.has("upper_bonus"),
      joker: fields.get("joker"),
    };
    send(tap, "A new game");
  },
  join: (fields) => send({ do: "join", ...meant, name: fields.get("name") }, "Joining"),
  leave: (fields) => send({ do: "leave", ...meant, player: fields.get("player") }, "Leaving"),
  rename(fields) {
    const [player, name] = [fields.get("player"), fields.get("name")];
    send({ do: "rename", ...meant, player, name, everywhere: fields.has("everywhere") }, "A new name");
  },
};

function addPlayer(form) {
  const fields = $$("[name=players]", form);
  const field = fields[0].cloneNode();
  field.value = "";
  field.setAttribute("aria-label", `Player ${fields.length + 1}`);
  fields[fields.length - 1].after(field);
  return field;
}

function showRules(form) {
  const rules = $("[name=game]:checked", form).dataset.rules.split(" ");
  if (form.elements.dice.value === "rolled") rules.push("bots");
  for (const part of $$("[data-rule]", form)) part.hidden = !rules.includes(part.dataset.rule);
}

addEventListener("change", ({ target }) => target.form?.dataset.form === "new" && showRules(target.form));
