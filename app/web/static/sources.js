// The three sources of a forecast. Each loads its view and its explanation, and words the same request to the API for a shell.

import { hasKey, request } from "./api.js";

const query = (options) => `?${new URLSearchParams(options)}`;
const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function curl(path, ...parts) {
  const key = hasKey() ? ['-H "Authorization: Bearer $SPOTCAST_API_KEY"'] : [];
  return ["curl -sS", ...key, ...parts, quoted(new URL(path, location.href).href)].join(" ");
}

// curl reads , and ; in a name unless it has quotes of its own, and a bare - as standard input.
const attached = (file) => `-F ${quoted(`files=@"./${file.name.replace(/["\\]/g, "\\$&")}"`)}`;

export function live(zone, horizon) {
  const path = encodeURIComponent(zone) + query({ horizon });
  return {
    title: zone,
    waiting: `Fetching prices and weather for ${zone}…`,
    bookmark: { market: zone, horizon },
    load: (signal) => request(`page/live/${path}`, { signal }),
    explain: (day, { ticket }, init) => request(`page/explain/${day}/live/${ticket}/${path}`, init),
    curl: () => curl(`forecast/${path}`),
    caveat: "The weather is today's account of those days, so the real error is likely to be larger.",
  };
}

export function uploaded(files, settings, horizon) {
  const options = query({ ...settings, horizon });
  const body = new FormData();
  for (const file of files) body.append("files", file);
  return {
    title: files[0].name + (files.length > 1 ? ` and ${files.length - 1} more` : ""),
    waiting: "Reading the files…",
    files,
    hasZone: "timezone" in settings,
    load: (signal) => request(`page/files${options}`, { method: "POST", body, signal }),
    explain: (day, _, init) => request(`page/explain/${day}/files${options}`, { method: "POST", body, ...init }),
    curl: () => curl(`forecast/file${options}`, ...files.map(attached)),
    caveat: "If the covariates are outturns rather than forecasts, the real error is likely to be larger.",
    credit: "A covariate whose file states no unit is drawn as it is, under the usual unit for its name.",
  };
}

export function example(horizon) {
  return {
    title: "Simulated market",
    waiting: "Forecasting the example…",
    simulated: true,
    bookmark: { example: "", horizon },
    load: (signal) => request(`page/example${query({ horizon })}`, { signal }),
    explain: (day, _, init) => request(`page/explain/${day}/example${query({ horizon })}`, init),
    curl({ market, answer }) {
      const options = query({ market: market.name, price_unit: answer.unit, origin: answer.forecast[0].start, horizon });
      return `${curl("page/example.csv")} | ${curl(`forecast/file${options}`, "-F files=@-")}`;
    },
    caveat: "These prices are simulated, and say nothing of real accuracy.",
    credit: "The data comes from spotcast's market simulator.",
  };
}
