// A forecast on the page: its heading, warnings and credits, and the ways to take it away.

import { download } from "./csv.js";
import { byId, element } from "./dom.js";
import { showForecast } from "./forecast.js";
import { dated, priceStyle } from "./format.js";
import { showRecord } from "./record.js";

const STEPS = { PT15M: "Quarter-hourly", PT30M: "Half-hourly", PT1H: "Hourly" };
const STAMP = /\d{4}-\d\d-\d\dT[\d:]{8}[+-]\d\d:\d\d/g;

export function showResult(source, view) {
  const { answer, market } = view;
  const { unit, format } = priceStyle(view);

  byId("title").textContent = source.title;
  byId("subtitle").textContent = `${STEPS[answer.step]} from ${dated(answer.forecast[0].start)} · ${market.timezone} time`;
  const warnings = answer.warnings.map(({ message }) => message.replace(STAMP, dated));
  if (source.files && !market.name && !source.hasZone) {
    warnings.push("No market is set, so days follow UTC and there are no holidays. Set one under “How to read them”.");
  }
  byId("warnings").replaceChildren(...warnings.map((message) => element("li", {}, message)));
  showForecast(view, unit, format);
  showRecord(view, source, unit, format);

  byId("understood").hidden = !answer.notes;
  byId("notes").textContent = answer.notes?.join("\n");
  const fetched = answer.sources?.map(({ name, data, fetched_at }) => `${data} from ${name} (${dated(fetched_at)})`);
  const credits = [`Model ${answer.model}.`, fetched && `Fetched: ${fetched.join("; ")}.`, ...(answer.attribution ?? []), source.credit];
  byId("credits").replaceChildren(...credits.filter(Boolean).map((text) => element("p", {}, text)));

  byId("command").hidden = true;
  byId("download").onclick = () => download(view);
  byId("copy").onclick = () => copy(source.curl(view), source.files ? " Run it in the files' folder." : "");
}

async function copy(command, advice) {
  byId("command").hidden = false;
  byId("curl").textContent = command;
  try {
    await navigator.clipboard.writeText(command);
    byId("copied").textContent = `Copied.${advice}`;
  } catch {
    // Browsers keep the clipboard from pages on plain HTTP, other than on localhost.
    getSelection().selectAllChildren(byId("curl"));
    byId("copied").textContent = `The command is selected: copy it from here.${advice}`;
  }
}
