// The cluster's last few minutes, worked out from the brokers' counters while the console is open.

/** @import {Cluster, Tally, Vitals} from "./api.js" */

/**
 * @typedef {{records: number, bytesIn: number, bytesOut: number}} Rates each a second
 * @typedef {Rates & {produces: number[], syncs: number[]}} Flow with the events by bucket
 * @typedef {{atMs: number, all: Flow, byBroker: Map<number, Flow>}} Sample
 */

const keptMs = 5 * 60_000;

/** Tells of each change with a "change" event. */
export class Pulse extends EventTarget {
  /** @type {Cluster?} */
  cluster = null;
  /** @type {Sample[]} oldest first */
  samples = [];

  /** @param {Cluster} cluster */
  take(cluster) {
    const before = new Map(this.cluster?.brokers.map((b) => [b.id, b.vitals]));
    /** @type {Map<number, Flow>} */
    const byBroker = new Map();
    for (const { id, vitals } of cluster.brokers) {
      const old = before.get(id);
      if (vitals && old?.started_ms === vitals.started_ms) byBroker.set(id, flowBetween(old, vitals));
    }
    const atMs = Date.now();
    if (byBroker.size > 0) this.samples.push({ atMs, byBroker, all: [...byBroker.values()].reduce(together) });
    this.samples = this.samples.filter((s) => s.atMs > atMs - keptMs);
    this.cluster = cluster;
    this.dispatchEvent(new Event("change"));
  }

  /**
   * Estimates a quantile in seconds, as Prometheus does. It is NaN if there were no events.
   * @param {number} q
   * @param {number[]} counts
   */
  quantile(q, counts) {
    const bounds = this.cluster?.bucket_seconds ?? [];
    let rank = q * counts.reduce((a, b) => a + b), low = 0;
    for (const [i, high] of bounds.entries()) {
      if (rank <= counts[i]) return low + (high - low) * rank / counts[i];
      rank -= counts[i];
      low = high;
    }
    return low;
  }
}

/** @type {(old: Vitals, now: Vitals) => Flow} */
function flowBetween(old, now) {
  const seconds = now.uptime_seconds - old.uptime_seconds;
  /** @type {(a: Tally, b: Tally) => number[]} */
  const events = (a, b) => b.counts.map((n, i) => n - a.counts[i]);
  return {
    records: (now.produced_records - old.produced_records) / seconds,
    bytesIn: (now.produced_bytes - old.produced_bytes) / seconds,
    bytesOut: (now.fetched_bytes - old.fetched_bytes) / seconds,
    produces: events(old.produces, now.produces),
    syncs: events(old.syncs, now.syncs),
  };
}

/** @type {(a: Flow, b: Flow) => Flow} */
const together = (a, b) => ({
  records: a.records + b.records,
  bytesIn: a.bytesIn + b.bytesIn,
  bytesOut: a.bytesOut + b.bytesOut,
  produces: a.produces.map((n, i) => n + b.produces[i]),
  syncs: a.syncs.map((n, i) => n + b.syncs[i]),
});
