import { get } from "./api.js";
import { badge, dim, given, html, inOrder, notice, sentence, table, update } from "./dom.js";
import { count, instant, some } from "./format.js";
import { linkTo } from "./list.js";

/** @import {Page, Topic, TopicDetail} from "./api.js" */
/** @import {Child} from "./dom.js" */

/**
 * @typedef {{key?: string?, key_base64?: string, value?: string?, value_base64?: string}} Pair
 * @typedef {Pair & {partition: number, offset: number, timestamp: number, headers: Pair[]?}} Message
 * @typedef {{done?: boolean, scanned: number, truncated: boolean, error?: string}} Ending
 */

/** The most messages that are asked for, and the most of a field's characters that its row shows. */
const limit = 200, previewLength = 300;

/** The form's fields, by the names that /api/find has for them: a title and an example each. */
const fields = {
  topic: ["Topic", ""],
  partition: ["Partition", "all"],
  from: ["From", "an offset, or a time such as -1h"],
  to: ["To", "an offset or a time"],
  key: ["Key is", ""],
  header: ["Header is", "name=value"],
  contains: ["Value contains", ""],
};

/** @param {import("./list.js").Visit} visit */
export function messages({ main, query, signal }) {
  const params = new URLSearchParams(query);
  const inputs = Object.entries(fields).map(([name, [title, placeholder]]) => ({
    title, input: html("input", { name, placeholder, value: params.get(name) ?? "", autocomplete: "off", spellcheck: "false" }),
  }));
  const asked = () => Object.fromEntries(inputs.map(({ input }) => [input.name, input.value]).filter(([, value]) => value));
  const form = html("form", { class: "card" }, ...inputs.map(({ title, input }) => html("label", {}, title, input)), html("button", {}, "Search"));
  form.onsubmit = (event) => {
    event.preventDefault();
    const link = linkTo("messages", asked());
    if (link !== location.hash) history.pushState(null, "", link);
    dispatchEvent(new Event("hashchange"));
  };
  const results = html("div", { class: "stack messages" });
  main.append(html("h1", {}, "Messages"), form, suggestTopics(inputs[0].input, signal), results);
  if (!params.get("topic")) {
    results.append(html("p", { class: "card empty" }, "Name a topic to see its newest messages, and add filters to search it."));
    return;
  }
  results.append(dim("Searching…"));
  find(new URLSearchParams(asked()), results, signal).catch((/** @type {Error} */ error) => update(results, notice("bad", sentence(error.message))));
}

/** @type {(input: HTMLInputElement, signal: AbortSignal) => HTMLElement} */
function suggestTopics(input, signal) {
  const list = html("datalist", { id: "topics" });
  let typing = 0;
  input.required = true;
  input.setAttribute("list", list.id);
  input.onfocus = input.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => get(`api/topics?q=${encodeURIComponent(input.value)}`, signal).then((r) => r.json()).then(
      (/** @type {Page<Topic>} */ page) => update(list, ...page.rows.map((t) => html("option", { value: t.name }))),
      () => update(list), // a search will say what is wrong
    ), 150);
  };
  return list;
}

/** @type {(params: URLSearchParams, results: HTMLElement, signal: AbortSignal) => Promise<void>} */
async function find(params, results, signal) {
  const newest = [...params.keys()].every((name) => name === "topic" || name === "partition");
  let most = limit;
  if (newest) { // each partition gets its share
    /** @type {TopicDetail} */
    const detail = await (await get(`api/topic?name=${encodeURIComponent(params.get("topic") ?? "")}`, signal)).json();
    const partitions = params.has("partition") ? 1 : detail.total;
    params.set("last", String(Math.max(Math.floor(limit / 2 / partitions), 1)));
    most = Math.min(Math.max(limit, partitions), 5 * limit);
  }
  params.set("limit", String(most));
  for (const bound of ["from", "to"]) { // the broker would take a time with no zone for UTC, and the page shows the viewer's
    const [, day, time = "00:00"] = params.get(bound)?.trim().match(/^(\d{4}-\d\d-\d\d)(?:[ T]([\d:.]+))?$/) ?? [];
    const local = new Date(`${day}T${time}`);
    if (day && !Number.isNaN(local.getTime())) params.set(bound, local.toISOString());
  }

  /** @type {Message[]} */
  const found = [];
  /** @type {Ending} */
  let ending = { error: "the answer was cut short", scanned: 0, truncated: true };
  for await (const line of linesOf(await get(`api/find?${params}`, signal))) {
    const item = JSON.parse(line);
    if ("offset" in item) update(results, dim(`Searching… ${count(found.push(item))} found`));
    else ending = item;
  }
  const order = newest ? -1 : 1;
  found.sort((a, b) => order * (a.timestamp - b.timestamp || a.partition - b.partition || a.offset - b.offset));
  const outcome = newest ? `${some(found.length, "message")}: the newest of each partition.` : `${some(found.length, "message")} found in ${count(ending.scanned)} read.`;
  results.replaceChildren(ending.error ? notice("bad", sentence(ending.error)) : dim(outcome + (ending.truncated ? " There may be more: narrow the search." : "")));
  if (found.length === 0) return;
  results.append(html("div", { class: "card" }, table([
    { title: "Time", cell: (m) => dim(instant(m.timestamp)) },
    { title: "Partition", number: true, cell: (m) => String(m.partition) },
    { title: "Offset", number: true, cell: (m) => String(m.offset) },
    { title: "Key", cell: (m) => field(m, "key", (text) => given(text.slice(0, previewLength))) },
    { title: "Value", cell: expandable },
  ], found)));
}

/** @param {Response} response */
async function* linesOf(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", piece; (piece = await reader?.read()) && !piece.done;) {
    const lines = piece.value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    yield* lines;
  }
}

/**
 * Shows a key or a value, and tells null, empty and binary ones from text.
 * @type {(pair: Pair, name: "key" | "value", show: (text: string) => Child) => Child[]}
 */
function field(pair, name, show) {
  const text = pair[name], encoded = pair[`${name}_base64`];
  if (encoded !== undefined) return [badge("dim", "base64"), " ", show(encoded)];
  return [text ? show(text) : badge("dim", text === "" ? "empty" : "null")];
}

/** @param {Message} m */
function expandable(m) {
  const details = html("details", {}, html("summary", {}, ...field(m, "value", (text) => inOrder(text.slice(0, previewLength)))));
  /** @type {(title: Child[], pair: Pair, name: "key" | "value") => Node[]} */
  const entry = (title, pair, name) => [html("dt", {}, ...title), html("dd", {}, ...field(pair, name, (text) => html("pre", {}, text)))];
  // Whole values may be megabytes, so they are laid out only when asked for.
  details.addEventListener("toggle", () => details.append(html("dl", {},
    ...entry(["Key"], m, "key"), ...entry(["Value"], m, "value"),
    ...(m.headers ?? []).slice(0, limit).flatMap((header) => entry(["Header ", ...field(header, "key", given)], header, "value")),
    (m.headers?.length ?? 0) > limit && html("dt", {}, "More headers follow"),
  )), { once: true });
  return details;
}
