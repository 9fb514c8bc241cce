// Numbers as people read them.

/** @param {number} n */
export const count = (n) => Math.round(n).toLocaleString("en-US");

/** @param {number} n */
const threeDigits = (n) => String(Number(n.toPrecision(3)));

/** @type {(n: number, step: number, units: string[]) => string} */
function scaled(n, step, units) {
  let i = 0;
  for (; n >= 999.5 && i < units.length - 1; i++) n /= step;
  return threeDigits(i === 0 ? Math.round(n * 100) / 100 : n) + units[i];
}

/** @param {number} n */
export const brief = (n) => scaled(n, 1000, ["", "k", "M", "G"]);

/** @param {number} n */
export const bytes = (n) => scaled(n, 1024, [" B", " KiB", " MiB", " GiB", " TiB", " PiB"]);

/** @param {number} n */
export const bytesPerSecond = (n) => `${bytes(n)}/s`;

/** @param {number} seconds */
export const latency = (seconds) => scaled(seconds * 1e6, 1000, [" µs", " ms", " s"]);

/** @param {number} seconds */
export function age(seconds) {
  for (const [unit, length] of Object.entries({ d: 86400, h: 3600, min: 60 })) {
    if (seconds >= 2 * length) return `${Math.floor(seconds / length)} ${unit}`;
  }
  return `${Math.floor(seconds)} s`;
}

/** @param {number} ms since 1970; it is shown in the viewer's zone */
export function instant(ms) {
  const local = new Date(ms - new Date(ms).getTimezoneOffset() * 60_000);
  return ms < 0 || Number.isNaN(local.getTime()) ? String(ms) : local.toISOString().replace("T", " ").slice(0, -1);
}

/** @type {(n: number, noun: string) => string} */
export const some = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
