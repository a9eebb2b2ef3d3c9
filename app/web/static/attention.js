// One lead day's attention: the choice of layer and head, its heat map, the collapse flag and the delays.

import { byId, table } from "./dom.js";
import { share } from "./format.js";
import { HeatMap } from "./heatmap.js";

const [layerChoice, headChoice] = [byId("layer"), byId("head")];
const map = new HeatMap(byId("heat-map"));

export function showAttention({ attention: layers, collapsed, warnings }) {
  const notices = warnings.filter(({ code }) => code.startsWith("attention_")).map(({ message }) => message);
  byId("attention-flag").textContent = notices.join(" ") || "No head has collapsed onto one or two positions.";
  byId("attention-flag").className = collapsed ? "notice" : "muted";
  byId("attention").hidden = !layers.length;
  if (!layers.length) return;

  const flagged = (text, heads) => text + (heads.some((head) => head.collapsed) ? " (collapsed)" : "");
  const chosenLayer = () => layers[layerChoice.selectedIndex];
  headChoice.onchange = () => showHeads(chosenLayer());
  layerChoice.onchange = () => {
    const heads = chosenLayer().heads.map((head, at) => new Option(flagged(at + 1, [head]), at));
    offer(headChoice, [new Option("Mean", "mean"), ...heads], 0);
    headChoice.onchange();
  };
  // The last layer is the nearest to the forecast.
  offer(layerChoice, layers.map(({ layer, heads }) => new Option(flagged(layer, heads), layer)), -1);
  layerChoice.onchange();
}

/** The user's choice stays, if it is still on offer. */
function offer(select, options, fallback) {
  const chosen = options.find(({ value }) => value === select.value) ?? options.at(fallback);
  select.replaceChildren(...options);
  chosen.selected = true;
}

function showHeads({ queries, keys, heads }) {
  const chosen = headChoice.value === "mean" ? heads : [heads[headChoice.value]];
  const mean = (row, column) => chosen.reduce((sum, { weights }) => sum + weights[row][column], 0) / chosen.length;
  map.show(queries, keys, queries.map((_, row) => keys.map((_, column) => mean(row, column))));

  const { delays } = chosen[0];
  byId("delays").hidden = !delays;
  if (!delays) return;
  const line = (head) => [`Head ${heads.indexOf(head) + 1}`, ...head.delays.map(({ hours, weight }) => `${hours} h: ${share(weight)}`)];
  byId("delays").replaceChildren(table(["Delays, by weight", ...delays.map((_, at) => `${at + 1}`)], chosen.map(line)));
}
