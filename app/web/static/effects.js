// What makes up the forecast, step by step: each covariate's effect, and the trend and season where there are any.

import { Charts } from "./charts.js";
import { byId } from "./dom.js";
import { usualColour } from "./forecast.js";
import { priceStyle } from "./format.js";

const COLOURS = ["teal", "violet", "rose", "amber", "muted"]; // more lines than this go to another chart

let drawn = [];

export function showEffects({ forecast: rows, inputs, effects, trend, season }, view) {
  const { unit, format, signed } = priceStyle(view);
  const edges = [rows[0].start, ...rows.map(({ end }) => end)];
  const draw = (id, name, panels) => drawn.push(new Charts(byId(id), name, edges, panels, 0));
  const panel = (tracks, at) => ({ tracks, unit, height: at ? 100 : 170, stepped: true, zero: true });
  for (const charts of drawn.splice(0)) charts.destroy();

  const size = (name) => effects[name].reduce((sum, value) => sum + Math.abs(value), 0);
  const names = Object.keys(effects).sort((one, other) => size(other) - size(one));
  const { used = [], unused = [] } = Object.groupBy(names, (name) => (inputs[name].used ? "used" : "unused"));
  const groups = Object.values(Object.groupBy(used, (_, at) => Math.floor(at / COLOURS.length)));
  const notes = [
    used.length ? "The median with each covariate, less the median without it." : "This forecast uses no covariate: it rests on prices and the calendar.",
    used.length > 1 && "Covariates stand in for each other, so their effects do not add up.",
    groups.length > 1 && "The strongest come first, and each chart has its own scale.",
    unused.length && `Not used: ${unused.join(", ")}.`,
  ];
  byId("effects-note").textContent = notes.filter(Boolean).join(" ");
  const tracks = (group) => coloured(group).map(([label, colour]) => ({ label, colour, values: effects[label], format: signed }));
  if (used.length) draw("effects-charts", "Effects of the covariates", groups.map(tracks).map(panel));

  byId("parts").hidden = !trend;
  if (!trend) return;
  const parts = [
    { label: "Median", colour: "accent", values: rows.map(({ price }) => price), width: 2, format },
    { label: "Trend", colour: "ink", values: trend, format },
    { label: "Season", colour: "amber", values: season, format: signed },
  ];
  draw("parts-charts", "Trend and season", [panel(parts)]);
}

/** No two share a colour. Where it can, each has the one that it has under the forecast. */
function coloured(names) {
  const free = new Set(COLOURS);
  const usual = names.map(usualColour).map((colour) => free.delete(colour) && colour);
  const rest = [...free];
  return names.map((name, at) => [name, usual[at] || rest.shift()]);
}
