import { badge, dim, given, html, notice, tile } from "./dom.js";
import { count } from "./format.js";
import { linkTo, live, paged } from "./list.js";
import { topicLink } from "./topics.js";

/** @import {Group, Lag, Page, Position} from "./api.js" */
/** @import {Visit} from "./list.js" */

/** @param {Lag} l */
const lag = (l) => !l.unknown ? count(l.lag) : html("span", { class: "warn", title: "Some brokers are not answering" }, l.lag ? `≥ ${count(l.lag)}` : "unknown");

/** @param {Visit} visit */
export function groups(visit) {
  live(visit, "Groups", (/** @type {Page<Group> & {complete: boolean}} */ page) => [
    !page.complete && notice("warn", "Some groups may be missing: a coordinator is down, loading or not answering."),
    paged(visit, page, [
      { title: "Name", sort: "name", cell: (g) => html("a", { href: `#/group?name=${g.key}` }, g.name ? given(g.name) : "(no name)") },
      { title: "State", cell: (g) => badge(g.state === "Stable" ? "good" : g.state === "Empty" ? "dim" : "warn", g.state) },
      { title: "Type", cell: (g) => g.type },
      {
        title: "Topics",
        cell: (g) => [
          ...g.first_topics.flatMap((name, i) => [i > 0 && ", ", topicLink(name)]),
          g.topics > g.first_topics.length && dim(` and ${count(g.topics - g.first_topics.length)} more`),
        ],
      },
      { title: "Members", sort: "members", number: true, cell: (g) => count(g.members) },
      { title: "Lag", sort: "", number: true, cell: lag },
    ], "No groups to show."),
  ]);
}

/** @param {Visit} visit */
export function group(visit) {
  live(visit, "", (/** @type {Page<Position> & {group: Group}} */ detail) => {
    const g = detail.group;
    return [
      html("h1", {}, given(g.name)),
      html("div", { class: "tiles" }, tile("Lag", lag(g)), tile("State", g.state), tile("Members", count(g.members)),
        tile("Type", g.type), tile("Coordinator", `Broker ${g.coordinator}`)),
      paged(visit, detail, [
        { title: "Topic", sort: "", cell: (p) => topicLink(p.topic) },
        { title: "Partition", number: true, cell: (p) => String(p.partition) },
        g.type !== "share" && { title: "Read by", cell: (p) => p.host ? [given(p.client), dim(` ${p.host.replace(/^\//, "")}`)] : dim("nobody") },
        {
          title: "Offset", number: true,
          cell: (p) => p.offset < 0 ? dim("none") : html("a", { href: linkTo("messages", { topic: p.topic, partition: p.partition, from: p.offset }) }, count(p.offset)),
        },
        { title: "End", number: true, cell: (p) => p.end < 0 ? dim("unknown") : count(p.end) },
        { title: "Lag", sort: "lag", number: true, cell: (p) => p.offset < 0 ? dim("–") : lag(p) },
      ], "The group has no offsets to show."),
    ];
  });
}
