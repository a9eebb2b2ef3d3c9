// Ties the controls to the page's four states: empty, loading, error and result.

import { Refusal } from "./api.js";
import { byId, element } from "./dom.js";
import { explain } from "./explanation.js";
import { files, settings, settle, unmark, watchFiles } from "./files.js";
import { showResult } from "./result.js";
import { example, live, uploaded } from "./sources.js";

const horizons = [...byId("horizon").elements];
const ownFiles = (horizon) => uploaded(files(), settings(), horizon);

let current = null; // from a horizon to the source on show
let pending = null;

function enter(state, status = "") {
  document.body.dataset.state = state;
  byId("status").textContent = status;
  byId("empty").hidden = state !== "empty";
  byId("error").hidden = state !== "error";
  // While loading, the last result keeps its place, but can be neither used nor taken for the new one.
  byId("result").inert = state === "loading";
  if (state !== "loading") byId("result").hidden = state !== "result";
}

async function run(make) {
  pending?.abort();
  const { signal } = (pending = new AbortController());
  current = make;
  unmark();
  if (!make) return enter("empty");

  const source = make(horizons.find((radio) => radio.checked).value);
  history.replaceState(null, "", source.bookmark ? `#${new URLSearchParams(source.bookmark)}` : location.pathname);
  enter("loading", source.waiting);
  try {
    const view = await source.load(signal);
    if (signal.aborted) return;
    enter("result", `The forecast for ${source.title} is ready.`);
    showResult(source, view);
    explain(source, view, signal, () => run(make));
  } catch (error) {
    if (!signal.aborted) showError(source, error);
  }
}

function showError(source, error) {
  const { status, faults, retryAfter } = error instanceof Refusal ? error : { faults: [{ message: String(error) }] };
  const line = ({ field, message }) => element("p", {}, field && field !== "body" && element("b", {}, `${field}: `), message);
  const wait = retryAfter && element("span", {}, `Give it ${retryAfter} s first.`);
  const again = element("div", { className: "row" }, element("button", { onclick: () => run(current) }, "Try again"), wait);
  const remedy = status === 422 || status === 413 ? (source.files ? settle(faults[0]) : []) : [again];
  enter("error");
  byId("error").replaceChildren(element("h2", {}, `No forecast for ${source.title}`), ...faults.map(line), ...remedy);
}

function runLive() {
  const zone = byId("zone").value;
  run((horizon) => live(zone, horizon));
}

byId("live").onsubmit = (event) => {
  event.preventDefault();
  runLive();
};
byId("example").onclick = () => run(example);
byId("horizon").onchange = () => run(current);
watchFiles(() => {
  if (files().length) run(ownFiles);
  else if (current === ownFiles) run(null);
});

const bookmark = new URLSearchParams(location.hash.slice(1));
for (const radio of horizons) radio.checked ||= radio.value === bookmark.get("horizon");
const bookmarked = [...byId("zone").options].some((option) => option.value === bookmark.get("market"));
byId("zone").value = bookmarked ? bookmark.get("market") : "DE-LU";
if (bookmarked) runLive();
else run(bookmark.has("example") ? example : null);
