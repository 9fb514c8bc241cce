// What the broker answers (package monitor has the meanings), and how to ask it.

/**
 * @typedef {{partitions: number, under_replicated: number, under_min_isr: number, offline: number}} Health
 * @typedef {{seconds: number, counts: number[]}} Tally
 * @typedef {{started_ms: number, uptime_seconds: number, produced_records: number, produced_bytes: number,
 *   fetched_bytes: number, connections: number, produces: Tally, syncs: Tally, disk_bytes: number, disk_free_bytes: number}} Vitals
 * @typedef {{id: number, address: string, rack: string, state: string, controller: boolean, leaders: number,
 *   replicas: number, vitals: Vitals?}} Broker
 * @typedef {Health & {id: string, self: number, not_ready?: string, brokers: Broker[], topics: number,
 *   measured: boolean, bucket_seconds: number[]}} Cluster
 * @typedef {Health & {name: string, internal: boolean, replicas: number, unknown: number, records: number,
 *   written: number, bytes: number}} Topic
 * @typedef {Health & {index: number, leader: number, replicas: number[], isr: number[], start: number, end: number, bytes: number}} Partition
 * @typedef {Page<Partition> & {topic: Topic, settings: Record<string, string>?, readable: boolean}} TopicDetail
 * @typedef {{lag: number, unknown: number}} Lag
 * @typedef {Lag & {name: string, key: string, type: string, state: string, members: number, coordinator: number,
 *   topics: number, first_topics: string[]}} Group
 * @typedef {Lag & {topic: string, partition: number, offset: number, end: number, client: string, host: string}} Position
 */

/**
 * @template Row
 * @typedef {{rows: Row[], first: number, total: number, size: number}} Page
 */

/** The longest that the broker may take over a poll, in milliseconds. */
const patience = 12_000;

/**
 * Gets a path, and throws the broker's own words if it refuses.
 * @param {string} path
 * @param {AbortSignal} signal
 */
export async function get(path, signal) {
  // The page's own address may have a password in it, which fetch refuses.
  const response = await fetch(new URL(path, location.origin + location.pathname), { signal }).catch(() => {
    throw new Error("the broker that serves this page is not answering");
  });
  if (response.ok) return response;
  const text = await response.text();
  throw new Error(response.headers.get("Content-Type")?.includes("json") ? JSON.parse(text).error : text.trim());
}

/**
 * Gets a path again and again while the page can be seen, until the signal. The longer an answer takes,
 * the longer the pause, so that watching a huge cluster does not load it.
 * @template T
 * @param {string} path
 * @param {number} pauseMs
 * @param {AbortSignal} signal
 * @param {(answer: T) => void} show
 * @param {(problem: string) => void} fail
 */
export async function poll(path, pauseMs, signal, show, fail) {
  for (let first = true; !signal.aborted; first = false) {
    const began = performance.now();
    if (first || !document.hidden) {
      await get(path, AbortSignal.any([signal, AbortSignal.timeout(patience)])).then((r) => r.json()).then(
        (answer) => signal.aborted || show(answer),
        (/** @type {Error} */ error) => signal.aborted || fail(error.message),
      );
    }
    await new Promise((wake) => setTimeout(wake, Math.min(Math.max(pauseMs, 2 * (performance.now() - began)), 5 * pauseMs)));
  }
}
