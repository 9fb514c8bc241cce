import { dim, html, svg, update } from "./dom.js";
import { instant } from "./format.js";

/** @import {Flow, Sample} from "./pulse.js" */

const height = 132, left = 68, top = 8, bottom = height - 20;
/** The time axis is at least this long, and a line is broken over a longer silence. */
const shortestMs = 30_000, gapMs = 12_000;

/**
 * Returns a round number for the top of the axis.
 * @type {(highest: number, step: number) => number}
 */
function ceiling(highest, step) {
  const unit = step ** Math.floor(Math.log(highest) / Math.log(step));
  const decade = unit * 10 ** Math.floor(Math.log10(highest / unit));
  return decade * ([1, 2, 3, 4, 6, 8].find((n) => n * decade >= highest) ?? 10);
}

/**
 * Makes a line chart. Its legend has the newest values, or those under the pointer.
 * @param {string} title
 * @param {{format: (value: number) => string, least: number, step: number}} axis its lowest top, and the ratio of its units
 * @param {Record<string, (flow: Flow) => number>} series by name; NaN is no value
 */
export function chart(title, axis, series) {
  const legend = html("div", { class: "legend" }), plot = svg("svg", { height, role: "img", "aria-label": title });
  /** @type {Sample[]} */
  let samples = [];
  let pointerX = NaN;

  function draw() {
    const right = plot.clientWidth - 2, endMs = samples.at(-1)?.atMs ?? 0;
    const spanMs = Math.max(endMs - (samples[0]?.atMs ?? 0), shortestMs);
    const lines = Object.values(series).map((of) => samples.map((s) => of(s.all)));
    const highest = ceiling(Math.max(axis.least, ...lines.flat().filter(Number.isFinite)), axis.step);
    const xs = samples.map((s) => right - (endMs - s.atMs) / spanMs * (right - left));
    /** @param {number} value */
    const y = (value) => bottom - value / highest * (bottom - top);
    const pointed = xs.findIndex((x) => x >= pointerX), shown = pointed < 0 ? samples.length - 1 : pointed;

    /** @param {number[]} values */
    const runsOf = (values) => values.reduce((runs, value, i) => {
      if (!Number.isFinite(value)) return runs;
      if (!Number.isFinite(values[i - 1]) || samples[i].atMs - samples[i - 1].atMs > gapMs) runs.push([]);
      runs.at(-1)?.push([xs[i], y(value)]);
      return runs;
    }, /** @type {number[][][]} */ ([]));

    update(plot,
      ...[0, highest / 2, highest].flatMap((value) => [
        svg("line", { x1: left, x2: right, y1: y(value), y2: y(value) }),
        svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, value ? axis.format(value) : "0"),
      ]),
      ...(samples.length ? ["start", "middle", "end"] : []).map((anchor, i) =>
        svg("text", { x: left + i * (right - left) / 2, y: height - 4, "text-anchor": anchor }, clock(endMs - (2 - i) * spanMs / 2))),
      ...lines.map((values, i) => svg("g", { class: `series${i}` }, ...runsOf(values).flatMap((run) => [
        svg("path", { class: "area", d: `M${run[0][0]},${bottom}L${run.join("L")}V${bottom}` }),
        svg("path", { class: "trace", d: `M${run[0]}L${run.join("L")}` }),
      ]))),
      pointed >= 0 && svg("line", { class: "cursor", x1: xs[pointed], x2: xs[pointed], y1: top, y2: bottom }));
    update(legend, pointed >= 0 && dim(clock(samples[pointed].atMs)), ...Object.keys(series).map((name, i) =>
      html("span", { class: `series${i}` }, `${name} `, html("b", {}, Number.isFinite(lines[i][shown]) ? axis.format(lines[i][shown]) : "–"))));
  }

  for (const type of /** @type {const} */ (["pointermove", "pointerleave"])) {
    plot.addEventListener(type, (event) => {
      pointerX = type === "pointermove" ? event.clientX - plot.getBoundingClientRect().left : NaN;
      draw();
    });
  }
  return {
    element: html("section", { class: "card chart" }, html("div", { class: "bar" }, html("h2", {}, title), legend), plot),
    /** @param {Sample[]} newest */
    show(newest) {
      samples = newest;
      draw();
    },
  };
}

/** @param {number} ms */
const clock = (ms) => instant(ms).slice(11, 19);
