import { chart } from "./chart.js";
import { badge, dim, given, html, notice, table, tile, update } from "./dom.js";
import { age, brief, bytes, bytesPerSecond, count, latency } from "./format.js";

/** @import {Broker, Cluster, Vitals} from "./api.js" */
/** @import {Child, Column} from "./dom.js" */
/** @import {Flow, Pulse} from "./pulse.js" */

/** @param {import("./list.js").Visit} visit */
export function overview({ main, pulse, signal }) {
  const time = { format: latency, least: 1e-4, step: 1000 };
  const charts = [
    chart("Throughput", { format: bytesPerSecond, least: 1024, step: 1024 }, { produced: (f) => f.bytesIn, fetched: (f) => f.bytesOut }),
    chart("Records a second", { format: brief, least: 10, step: 1000 }, { produced: (f) => f.records }),
    chart("Produce latency", time, { median: (f) => pulse.quantile(0.5, f.produces), p99: (f) => pulse.quantile(0.99, f.produces) }),
    chart("Disk sync latency", time, { median: (f) => pulse.quantile(0.5, f.syncs), p99: (f) => pulse.quantile(0.99, f.syncs) }),
  ];
  const tiles = html("div", { class: "tiles" }), measures = html("div", { class: "charts" }), brokers = html("div", { class: "card" });
  function draw() {
    const c = pulse.cluster;
    if (!c) return;
    if (!tiles.isConnected) main.append(tiles, measures, brokers);
    const up = c.brokers.filter((b) => b.state === "up").length;
    update(tiles,
      tile("Brokers up", `${up} of ${c.brokers.length}`, up < c.brokers.length ? "bad" : ""),
      tile("Topics", count(c.topics)),
      tile("Partitions", count(c.partitions)),
      tile("Under-replicated", count(c.under_replicated), c.under_replicated ? "warn" : ""),
      tile("Below minimum ISR", count(c.under_min_isr), c.under_min_isr ? "bad" : ""),
      tile("Offline", count(c.offline), c.offline ? "bad" : ""));
    if (!c.measured) update(measures, notice("dim", "Throughput, latency and sizes are for those who may describe the cluster."));
    else if (!charts[0].element.isConnected) measures.replaceChildren(...charts.map((one) => one.element));
    if (c.measured) for (const one of charts) one.show(pulse.samples);
    update(brokers, brokerTable(c, pulse));
  }
  pulse.addEventListener("change", draw, { signal });
  addEventListener("resize", draw, { signal });
  draw();
}

/** @type {(cluster: Cluster, pulse: Pulse) => HTMLElement} */
function brokerTable(cluster, pulse) {
  /** @type {(title: string, show: (vitals: Vitals, flow?: Flow) => Child | Child[]) => Column<Broker> | false} */
  const measure = (title, show) => cluster.measured && {
    title, number: true, cell: (b) => b.vitals && show(b.vitals, pulse.samples.at(-1)?.byBroker.get(b.id)) || dim("–"),
  };
  return table([
    { title: "Broker", cell: (b) => [html("b", {}, String(b.id)), b.controller && badge("dim", "controller")] },
    { title: "State", cell: (b) => badge(b.state === "up" ? "good" : b.state === "down" ? "bad" : "warn", b.state) },
    { title: "Address", cell: (b) => given(b.address) },
    cluster.brokers.some((b) => b.rack) && { title: "Rack", cell: (b) => given(b.rack) },
    { title: "Leaders", number: true, cell: (b) => count(b.leaders) },
    { title: "Replicas", number: true, cell: (b) => count(b.replicas) },
    measure("Produced", (_, flow) => flow && bytesPerSecond(flow.bytesIn)),
    measure("Fetched", (_, flow) => flow && bytesPerSecond(flow.bytesOut)),
    measure("Connections", (v) => count(v.connections)),
    measure("Disk", (v) => v.disk_bytes > 0 && [
      html("meter", { value: (1 - v.disk_free_bytes / v.disk_bytes).toFixed(2), low: 0.85, high: 0.95, optimum: 0 }), `${bytes(v.disk_free_bytes)} free`,
    ]),
    measure("Up for", (v) => age(v.uptime_seconds)),
  ], cluster.brokers);
}
