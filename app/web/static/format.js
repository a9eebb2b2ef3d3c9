// Stamps arrive on the market's clock, with its offset. They are cut up as text: the browser's zone plays no part.

const DAY = new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", weekday: "short", day: "numeric", month: "short" });

export const seconds = (stamp) => Date.parse(stamp) / 1000;
export const day = (stamp) => DAY.format(new Date(stamp.slice(0, 10))).replace(",", "");
export const clock = (stamp) => stamp.slice(11, 16);
export const dated = (stamp) => `${day(stamp)} ${stamp.slice(0, 4)}, ${clock(stamp)}`;

/** Across a clock change, the offsets are shown too. */
export function span(start, end) {
  const offset = (stamp) => stamp.slice(19);
  const at = (stamp) => clock(stamp) + (offset(start) === offset(end) ? "" : ` (${offset(stamp)})`);
  return `${day(start)}, ${at(start)}–${at(end)}`;
}

/** A formatter with decimals to suit these values: prices per kWh need more than megawatts do. */
export function numbersLike(values, signDisplay = "auto") {
  const sizes = values.filter((value) => value != null).map(Math.abs);
  const size = sizes.reduce((sum, value) => sum + value, 0) / sizes.length || 1;
  const digits = Math.min(Math.max(2 - Math.floor(Math.log10(size)), size < 1000 ? 1 : 0), 9);
  const format = new Intl.NumberFormat("en-GB", { minimumFractionDigits: digits, maximumFractionDigits: digits, signDisplay });
  return (value) => (value == null ? "–" : format.format(value));
}

/** How a view's prices, and differences between them, are written. */
export function priceStyle({ answer, timeline }) {
  const prices = [...timeline.prices, ...answer.forecast.map((row) => row.price)];
  return { unit: answer.unit ?? "the files' unit", format: numbersLike(prices), signed: numbersLike(prices, "exceptZero") };
}

export const share = new Intl.NumberFormat("en-GB", { style: "percent", minimumFractionDigits: 1 }).format;
export const percent = (part) => (part == null ? "–" : `${Math.round(100 * part)}%`);
