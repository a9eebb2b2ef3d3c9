// The forecast's charts, its windows and its tables.

import { Charts } from "./charts.js";
import { byId, element, table } from "./dom.js";
import { numbersLike, seconds, span } from "./format.js";
import { extremeWindows } from "./windows.js";

const COLOURS = { load: "violet", wind: "teal", solar: "amber", temperature: "rose", radiation: "amber", cloud_cover: "muted" };
const OTHER_COLOURS = ["teal", "violet", "rose", "amber"];

export const usualColour = (name) => (Object.hasOwn(COLOURS, name) ? COLOURS[name] : null);

let charts = null;

export function showForecast({ answer, timeline }, unit, format) {
  const rows = answer.forecast;
  const past = timeline.prices.length - rows.length;
  const forecast = (pick) => [...Array(past).fill(null), ...rows.map((row) => (row.known ? null : pick(row)))];
  const band = (label, colour, ...levels) => {
    const [low, high] = levels.map((level) => forecast((row) => row.quantiles[level]));
    return { label, colour, low, high, format };
  };
  const tracks = [
    { label: "Price", colour: "ink", values: timeline.prices, format },
    { label: "Median", colour: "accent", values: forecast((row) => row.price), width: 2, format },
    band("25–75%", "band-inner", "0.25", "0.75"),
    band("10–90%", "band", "0.1", "0.9"),
    band("5–95%", "band-outer", "0.05", "0.95"),
  ];
  const panels = [{ tracks, unit, height: 250, stepped: true }, ...covariatePanels(timeline.covariates, answer.inputs)];
  const ahead = rows.findLastIndex((row) => row.known) + 1;
  charts?.destroy();
  charts = new Charts(byId("forecast-charts"), "Prices, forecast and covariates", timeline.edges, panels, past + ahead);

  const stretches = [{ start: rows[ahead].start, end: rows.at(-1).end, kind: "ahead", label: "Forecast" }];
  if (ahead) stretches.push({ start: rows[0].start, end: rows[ahead].start, kind: "now", label: "Now" });
  byId("hours").onchange = () => charts.shade([...stretches, ...showWindows(rows, answer.unit, format)]);
  byId("hours").onchange();
  showTables(answer, unit, format);
}

/** Covariates of one unit share a chart. */
function covariatePanels(covariates, inputs) {
  const drawn = covariates.filter(({ values }) => values.some((value) => value != null));
  return [...Map.groupBy(drawn, (covariate) => covariate.unit ?? covariate).values()].map((group) => ({
    unit: group[0].unit ?? "file's unit",
    height: group.length > 1 ? 92 : 68,
    tracks: group.map(({ name, values }, at) => ({
      label: name + (inputs[name]?.used ? "" : " (not used)"),
      colour: usualColour(name) ?? OTHER_COLOURS[at % OTHER_COLOURS.length],
      values,
      format: numbersLike(values),
    })),
  }));
}

export function fillTile(id, caption, figure, remark) {
  byId(id).replaceChildren(
    element("span", { className: "caption" }, caption),
    element("strong", {}, figure),
    element("span", { className: "muted" }, remark),
  );
}

function showWindows(rows, unit, format) {
  const hours = byId("hours").selectedOptions[0];
  const length = (hours.value * 3600) / (seconds(rows[0].end) - seconds(rows[0].start));
  return Object.entries(extremeWindows(rows, length)).map(([kind, { start, end, price, published }]) => {
    const caption = `${kind === "cheapest" ? "Cheapest" : "Dearest"} ${hours.text}`;
    fillTile(kind, caption, span(start, end), `${format(price)} ${unit ?? ""} on average, ${published ? "published" : "forecast"}`);
    return { start, end, kind };
  });
}

function showTables({ forecast: rows, inputs }, unit, format) {
  const levels = ["0.05", "0.1", "0.25", "0.75", "0.9", "0.95"];
  const line = (row) => [
    span(row.start, row.end) + (row.known ? " (published)" : ""),
    ...[row.price, row.mean, ...levels.map((level) => row.quantiles[level])].map(format),
  ];
  const header = [`Step; prices in ${unit}`, "Median", "Mean", ...levels.map((level) => `${Math.round(level * 100)}%`)];
  byId("rows").replaceChildren(table(header, rows.map(line)));
  const counts = Object.entries(inputs).map(([name, { used, filled, masked }]) => [name, ...[used, filled, masked].map(String)]);
  byId("inputs").replaceChildren(table(["Series", "Steps used", "Filled", "Masked"], counts));
}
