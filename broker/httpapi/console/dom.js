// The parts that pages are made of. A string only ever becomes a text node or an attribute's value.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Record<string, string | number | false>} attributes those that are false are left out
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false) element.setAttribute(name, String(value));
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | false>} attributes
 * @param {Child[]} children
 */
export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/**
 * @param {string} tag
 * @param {Record<string, string | number | false>} attributes
 * @param {Child[]} children
 */
export const svg = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * Makes an element's children like the given ones. Nodes that can stay do, with their focus and selection.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function update(parent, ...children) {
  const wanted = [...fill(document.createElement("div"), {}, children).childNodes];
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
  wanted.forEach((next, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(next);
    else if (!old.cloneNode().isEqualNode(next.cloneNode())) old.replaceWith(next);
    else if (old instanceof Element && !old.isEqualNode(next)) update(old, ...next.childNodes);
  });
}

/**
 * Spells out the characters that would make text read backwards, and so pass for other text.
 * @param {string} text
 */
export const inOrder = (text) => text.replace(/[\u202a-\u202e\u2066-\u2069]/g, (c) => `\\u${c.charCodeAt(0).toString(16)}`);

/** @param {string} text that a user has chosen */
export const given = (text) => html("bdi", { title: text.length > 24 && text.slice(0, 1000) }, inOrder(text));

/** @param {string} text */
export const dim = (text) => html("span", { class: "dim" }, text);

/** @typedef {"good" | "warn" | "bad" | "dim" | ""} Tone */

/** @type {(tone: Tone, text: string) => HTMLElement} */
export const badge = (tone, text) => html("span", { class: `badge ${tone}` }, text);

/** @type {(tone: Tone, ...children: Child[]) => HTMLElement} */
export const notice = (tone, ...children) => html("p", { class: `notice ${tone}` }, ...children);

/** @type {(title: string, value: Child, tone?: Tone) => HTMLElement} */
export const tile = (title, value, tone = "") => html("div", { class: "card tile" }, html("span", {}, title), html("b", { class: tone }, value));

/** @param {string} problem as the broker words it */
export const sentence = (problem) => problem.charAt(0).toUpperCase() + problem.slice(1) + ".";

/**
 * @template Row
 * @typedef {{title: string, cell: (row: Row) => Child | Child[], number?: boolean, sort?: string}} Column
 */

/**
 * @template Row
 * @param {(Column<Row> | false)[]} wanted
 * @param {Row[]} rows
 * @param {(column: Column<Row>) => HTMLElement} heading
 */
export function table(wanted, rows, heading = (c) => html("th", {}, c.title)) {
  const columns = wanted.filter((c) => c !== false);
  return html("div", { class: "scroll" }, html("table", {},
    html("thead", {}, html("tr", {}, ...columns.map((c) => fill(heading(c), { class: !!c.number && "number" }, [])))),
    html("tbody", {}, ...rows.map((row) => html("tr", {},
      ...columns.map((c) => html("td", { class: !!c.number && "number" }, ...[c.cell(row)].flat())))))));
}
