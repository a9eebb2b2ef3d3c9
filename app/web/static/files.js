// The chosen files, and the settings that say how to read them.

import { byId, element } from "./dom.js";

const form = byId("reading");
const chosen = new Map(); // by name

export const files = () => [...chosen.values()];
export const settings = () => Object.fromEntries([...new FormData(form)].filter(([, value]) => value.trim()));

export function watchFiles(changed) {
  function update() {
    form.hidden = !chosen.size;
    if (!chosen.size) form.reset(); // one file's date order must not pass to the next unseen
    byId("files").replaceChildren(...files().map(chip));
    changed();
  }

  function chip({ name }) {
    function onclick() {
      chosen.delete(name);
      byId("choose").focus();
      update();
    }
    const remove = element("button", { type: "button", ariaLabel: `Remove ${name}`, onclick }, "×");
    return element("li", {}, element("span", {}, name), remove);
  }

  function add(list) {
    for (const file of list) chosen.set(file.name, file);
    if (list.length) update();
  }

  const picker = byId("picker");
  byId("choose").onclick = () => picker.click();
  picker.onchange = () => {
    add([...picker.files]);
    picker.value = ""; // so that the same file can be chosen again
  };
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dragging", type === "dragover");
      if (type === "drop") add([...event.dataTransfer.files]);
    });
  }
  form.onsubmit = (event) => {
    event.preventDefault();
    changed();
  };
  const zones = new Set(["UTC", ...Intl.supportedValuesOf("timeZone")]);
  byId("timezones").append(...[...zones].map((value) => element("option", { value })));
}

export function unmark() {
  for (const control of form.elements) control.ariaInvalid = null;
}

/** Marks the settings that a refusal names, and returns what to say and offer beside it. */
export function settle({ field, message }) {
  const words = new Set([field, ...message.replace(/"[^"]*"/g, "").split(/\W+/)]);
  const named = [...form.elements].filter((control) => control.name && words.has(control.name));
  if (!named.length) return [];
  byId("settings").open = true;
  for (const control of named) control.ariaInvalid = "true";
  named[0].focus();

  const labels = named.map((control) => `“${control.previousElementSibling.textContent}”`).join(" or ");
  const hint = element("p", {}, `Set ${labels} above, then press “Read again”.`);
  const column = form.elements.price_column;
  if (!named.includes(column)) return [hint];
  const offer = ([, name]) => {
    function onclick() {
      column.value = name;
      column.focus();
      form.requestSubmit();
    }
    return element("button", { type: "button", onclick }, `Use ${name}`);
  };
  return [hint, element("div", { className: "row" }, ...[...message.matchAll(/"([^"]+)"/g)].map(offer))];
}
