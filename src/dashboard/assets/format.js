// Figures as short text. One that is missing is a dash.

const orDash = (format) => (value) => (value == null ? "–" : format(value));
const threeDigits = (value) => String(Number(value.toPrecision(3)));

/** In the largest unit that the value reaches, once it is rounded. */
function inUnits(value, units) {
  const [size, unit] = units.findLast(([size]) => Math.abs(value) >= size * 0.9995) ?? units[0];
  return threeDigits(value / size) + unit;
}

const thousands = (units) => units.map((unit, power) => [1000 ** power, unit]);
const GROUPED = new Intl.NumberFormat("en", { maximumSignificantDigits: 15 });
const COUNTS = thousands(["", "k", "M", "G", "T"]);
const BYTES = thousands([" B", " kB", " MB", " GB", " TB"]);
const TIMES = [[1e-9, " ns"], [1e-6, " µs"], [1e-3, " ms"], [1, " s"], [60, " min"], [3600, " h"], [86400, " d"], [31557600, " y"]];

export const count = orDash((value) => inUnits(value, COUNTS));
export const rate = orDash((value) => `${count(value)}/s`);
export const bytes = orDash((value) => inUnits(value, BYTES));
export const duration = orDash((seconds) => (seconds === 0 ? "0" : inUnits(seconds, TIMES)));
export const percent = orDash((share) => `${Math.round(share * 100)}%`);
export const exact = orDash((value) => GROUPED.format(value));
export const clock = orDash((seconds) => new Date(seconds * 1000).toTimeString().slice(0, 8));
export const utc = orDash((seconds) => new Date(seconds * 1000).toISOString().slice(0, 19).replace("T", " "));
export const plural = (number, noun) => `${exact(number)} ${noun}${number === 1 ? "" : "s"}`;

/** Such as "2 h 5 min". */
export function uptime(seconds) {
  const parts = [[seconds / 86400, "d"], [(seconds / 3600) % 24, "h"], [(seconds / 60) % 60, "min"], [seconds % 60, "s"]];
  const first = parts.findIndex(([amount, unit]) => amount >= 1 || unit === "s");
  return parts.slice(first, first + 2).map(([amount, unit]) => `${Math.floor(amount)} ${unit}`).join(" ");
}
