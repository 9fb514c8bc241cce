import { badge, dim, given, html, tile } from "./dom.js";
import { brief, bytes, count } from "./format.js";
import { linkTo, live, paged } from "./list.js";

/** @import {Health, Page, Topic, TopicDetail} from "./api.js" */
/** @import {Child} from "./dom.js" */
/** @import {Visit} from "./list.js" */

/** @param {string} name */
export const topicLink = (name) => html("a", { href: linkTo("topic", { name }) }, given(name));

/** @param {Health} h */
function health(h) {
  /** @param {number} n */
  const many = (n) => h.partitions > 1 ? `${count(n)} ` : "";
  if (h.offline) return badge("bad", `${many(h.offline)}offline`);
  if (h.under_min_isr) return badge("bad", `${many(h.under_min_isr)}below minimum ISR`);
  if (h.under_replicated) return badge("warn", `${many(h.under_replicated)}under-replicated`);
  return badge("good", "in sync");
}

/** @type {(t: Topic, sum: string) => Child} */
const partial = (t, sum) => t.unknown === t.partitions ? dim("unknown") : t.unknown ? `≥ ${sum}` : sum;

/** Returns a function that takes in each answer's topics, and tells how fast they have grown since the one before. */
function speedometer() {
  /** @type {Map<string, number>} */
  let last = new Map();
  let lastMs = 0;
  /** @param {Topic[]} topics */
  return (topics) => {
    const before = last, seconds = (performance.now() - lastMs) / 1000;
    last = new Map(topics.filter((t) => !t.unknown).map((t) => [t.name, t.written]));
    lastMs = performance.now();
    /** @param {Topic} t */
    return (t) => {
      const rate = (t.written - (before.get(t.name) ?? NaN)) / seconds;
      return !t.unknown && rate >= 0 ? brief(rate) : dim("–");
    };
  };
}

/** @param {Visit} visit */
export function topics(visit) {
  const measure = speedometer();
  live(visit, "Topics", (/** @type {Page<Topic>} */ page) => [paged(visit, page, [
    { title: "Name", sort: "", cell: (t) => [topicLink(t.name), t.internal && badge("dim", "internal")] },
    { title: "Health", sort: "health", cell: health },
    { title: "Partitions", sort: "partitions", number: true, cell: (t) => count(t.partitions) },
    { title: "Replicas", number: true, cell: (t) => count(t.replicas) },
    { title: "Records a second", number: true, cell: measure(page.rows) },
    { title: "Records", sort: "records", number: true, cell: (t) => partial(t, count(t.records)) },
    !!visit.pulse.cluster?.measured && { title: "Size", sort: "bytes", number: true, cell: (t) => partial(t, bytes(t.bytes)) },
  ], "No topics to show.")]);
}

/** @param {Visit} visit */
export function topic(visit) {
  const measure = speedometer();
  live(visit, "", (/** @type {TopicDetail} */ detail) => {
    const t = detail.topic, sized = !!visit.pulse.cluster?.measured, settings = Object.entries(detail.settings ?? {});
    /** @type {(known: boolean, text: string) => Child} */
    const ifKnown = (known, text) => known ? text : dim("unknown");
    return [
      html("div", { class: "bar" }, html("h1", {}, given(t.name)),
        detail.readable && html("a", { class: "button", href: linkTo("messages", { topic: t.name }) }, "Browse messages")),
      html("div", { class: "tiles" },
        tile("Partitions", count(t.partitions)), tile("Replicas", count(t.replicas)), tile("Records a second", measure([t])(t)),
        tile("Records", partial(t, count(t.records))), sized && tile("Size", partial(t, bytes(t.bytes)))),
      settings.length > 0 && html("div", {}, ...settings.map(([name, value]) => html("span", { class: "chip dim" }, given(`${name}=${value}`)))),
      paged(visit, detail, [
        {
          title: "Partition", sort: "",
          cell: (p) => detail.readable ? html("a", { href: linkTo("messages", { topic: t.name, partition: p.index }) }, String(p.index)) : String(p.index),
        },
        { title: "Health", sort: "health", cell: health },
        { title: "Leader", cell: (p) => p.offline ? dim("none") : String(p.leader) },
        {
          title: "Replicas",
          cell: (p) => p.replicas.map((id) => {
            const inSync = !p.offline && p.isr.includes(id);
            return html("span", { class: `chip ${inSync ? "good" : "bad"}`, title: inSync ? "in sync" : "out of sync" }, String(id));
          }),
        },
        { title: "In sync", number: true, cell: (p) => `${p.offline ? 0 : p.isr.length} of ${p.replicas.length}` },
        { title: "Start", number: true, cell: (p) => ifKnown(p.end >= 0, count(p.start)) },
        { title: "End", number: true, cell: (p) => ifKnown(p.end >= 0, count(p.end)) },
        sized && { title: "Size", number: true, cell: (p) => ifKnown(p.end >= 0, bytes(p.bytes)) },
      ], ""),
    ];
  });
}
