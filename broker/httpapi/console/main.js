// The console: it follows the cluster all the time, and opens the page that the address names.

import { poll } from "./api.js";
import { html, notice, sentence, update } from "./dom.js";
import { some } from "./format.js";
import { group, groups } from "./groups.js";
import { linkTo } from "./list.js";
import { messages } from "./messages.js";
import { overview } from "./overview.js";
import { Pulse } from "./pulse.js";
import { topic, topics } from "./topics.js";

/** @import {Cluster} from "./api.js" */

const pages = new Map(Object.entries({ topics, topic, groups, group, messages }));
const [main, alarms, origin] = ["main", "#alarms", "#origin"].map((selector) => /** @type {HTMLElement} */ (document.querySelector(selector)));
const pulse = new Pulse();
let visit = new AbortController();

function open() {
  visit.abort();
  visit = new AbortController();
  const [, page = "", query = ""] = location.hash.match(/^#\/(\w*)\??(.*)/) ?? [];
  for (const link of document.querySelectorAll("nav a")) {
    const current = [`#/${page}`, `#/${page}s`].includes(link.getAttribute("href") ?? "");
    link.ariaCurrent = current ? "page" : null;
    if (current) document.title = `${link.textContent} · Weir`;
  }
  main.replaceChildren();
  (pages.get(page) ?? overview)({ main, page, query, pulse, signal: visit.signal });
}

/**
 * Says on every page what is wrong with the cluster.
 * @param {Cluster} c
 */
function alarmsOf(c) {
  const absent = c.brokers.filter((b) => b.state !== "up").map((b) => `Broker ${b.id} is ${b.state}. `);
  const ailing = Object.entries({ offline: c.offline, "below the minimum ISR": c.under_min_isr, "under-replicated": c.under_replicated })
    .filter(([, n]) => n > 0).map(([ailment, n]) => `${some(n, "partition")} ${ailment}`);
  const grave = c.offline + c.under_min_isr > 0 || c.brokers.some((b) => b.state === "down");
  return [
    c.not_ready && notice("bad", `This view may be out of date: ${c.not_ready}.`),
    absent.length + ailing.length > 0 && notice(grave ? "bad" : "warn", html("b", {}, ...absent),
      ailing.length > 0 && html("a", { href: linkTo("topics", { sort: "health" }) }, ailing.join(", "))),
  ];
}

addEventListener("hashchange", open);
open();
poll("api/cluster", 1000, new AbortController().signal, (/** @type {Cluster} */ cluster) => {
  pulse.take(cluster);
  document.body.classList.remove("stale");
  update(origin, `Cluster ${cluster.id} · seen from broker ${cluster.self}`);
  update(alarms, ...alarmsOf(cluster));
}, (problem) => {
  document.body.classList.add("stale");
  update(alarms, notice("bad", html("b", {}, sentence(problem)), " What is shown is out of date. Trying again…"));
});
