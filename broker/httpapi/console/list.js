// Lists that the broker filters, sorts and cuts into pages. All of that is in the address, so a view can be shared.

import { poll } from "./api.js";
import { html, notice, sentence, table, update } from "./dom.js";
import { count } from "./format.js";

/** @import {Page} from "./api.js" */
/** @import {Child, Column} from "./dom.js" */
/** @import {Pulse} from "./pulse.js" */

/**
 * What a page is opened with. The query is as in the address: percent-encoded, and not always UTF-8.
 * @typedef {{main: HTMLElement, page: string, query: string, pulse: Pulse, signal: AbortSignal}} Visit
 */

const pauseMs = 2000;

/** @type {(page: string, params: Record<string, string | number>) => string} */
export const linkTo = (page, params) => `#/${page}?${amend("", params)}`;

/**
 * Replaces some parameters of a query, and leaves the bytes of the others alone.
 * @type {(query: string, changes: Record<string, string | number>) => string}
 */
const amend = (query, changes) => [
  ...query.split("&").filter((pair) => pair && !(pair.split("=")[0] in changes)),
  ...Object.entries(changes).filter(([, value]) => value !== "").map(([name, value]) => `${name}=${encodeURIComponent(value)}`),
].join("&");

/**
 * Keeps a page filled with what the API of the same name answers.
 * @template T
 * @param {Visit} visit
 * @param {string} searchable the title of a list that has a box to filter by name, or ""
 * @param {(answer: T) => Child[]} render
 */
export function live(visit, searchable, render) {
  const body = html("div", { class: "stack" });
  let filtered = new AbortController();
  const follow = () => poll(`api/${visit.page}?${visit.query}`, pauseMs, AbortSignal.any([visit.signal, filtered.signal]),
    (/** @type {T} */ answer) => update(body, ...render(answer)),
    (problem) => update(body, notice("bad", sentence(problem))));
  if (searchable) {
    const box = html("input", { type: "search", placeholder: "Filter by name", "aria-label": "Filter by name", value: new URLSearchParams(visit.query).get("q") ?? "" });
    let typing = 0;
    box.oninput = () => {
      filtered.abort();
      filtered = new AbortController();
      visit.query = amend(visit.query, { q: box.value, page: "" });
      history.replaceState(null, "", `#/${visit.page}?${visit.query}`);
      clearTimeout(typing);
      typing = setTimeout(follow, 150);
    };
    visit.main.append(html("div", { class: "bar" }, html("h1", {}, searchable), box));
  }
  visit.main.append(body);
  follow();
}

/**
 * @template Row
 * @param {Visit} visit
 * @param {Page<Row>} page
 * @param {(Column<Row> | false)[]} columns the one whose sort is "" is the default order
 * @param {string} none what to say if there are no rows
 */
export function paged(visit, page, columns, none) {
  if (page.total === 0) return html("p", { class: "card empty" }, none);
  /** @type {(text: string, changes: Record<string, string | number>) => HTMLElement} */
  const link = (text, changes) => html("a", { href: `#/${visit.page}?${amend(visit.query, changes)}` }, text);
  const sort = new URLSearchParams(visit.query).get("sort") ?? "", at = page.first / page.size, last = Math.ceil(page.total / page.size) - 1;
  return html("div", { class: "card" },
    table(columns, page.rows, (c) =>
      html("th", { "aria-sort": c.sort === sort && "other" }, c.sort === undefined || c.sort === sort ? c.title : link(c.title, { sort: c.sort, page: "" }))),
    last > 0 && html("div", { class: "bar pager" },
      `${count(page.first + 1)}–${count(page.first + page.rows.length)} of ${count(page.total)}`,
      html("span", {}, at > 0 && link("First", { page: "" }), at > 0 && link("Previous", { page: at - 1 }),
        at < last && link("Next", { page: at + 1 }), at < last && link("Last", { page: last }))));
}
