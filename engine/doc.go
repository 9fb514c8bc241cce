// Package engine keeps partition logs on disk. docs/storage.md has the formats.
//
// A [Store] owns a data folder, and a [Log] is one partition in it: a run of segments, with
// the producer and leader-epoch state that their batches imply.
//
// # Durability
//
// Every append is written to its segment at once. It becomes durable in one of two ways. A
// small one is also copied to the store's journal, where one sync serves all partitions. A
// large one waits for a sync of its own segment. [Log.Durable] is the prefix that the two
// have covered between them.
//
// A checkpoint syncs the segments, records the state of every log in one file, and so frees
// the journal. Between checkpoints a log can record its own state in the journal; it does
// so before it cuts or deletes a file. Recovery takes the newest state of each log, writes
// the journal's appends back, and scans what follows.
//
// A failed sync fails the whole store for good, since the kernel has by then dropped the
// bytes that it could not write.
//
// # Compaction
//
// One goroutine compacts the store's logs. It reads sealed segments like any reader, writes a
// draft beside them, and takes the log's locks only to swap that in. See cleaning and draft.
//
// # Search
//
// [Log.Search] reads committed batches, and passes over those that a key index rules out. One goroutine
// builds those indexes from the segments. No state names them: see keyIndex. Both kinds of work go in stints.
//
// # Event loops
//
// [Log.Append], and [Log.Read] without MayBlock, touch only open files and recent bytes.
// When they would have to do more they return [ErrWouldBlock], and the caller goes on from
// a goroutine that may wait. Everything else that takes a Log to the disk may block.
//
// # Locks
//
// In order: Store.cleanMu, Store.checkpointMu, Log.maintainMu, Log.rollMu, Store.foldersMu, Log.syncMu,
// Store.mu, Log.mu, then the journal's, a key index's and the caches' own. A log that needs another's folder
// name takes that one's locks under foldersMu, which is safe because a log with a folder
// never asks for foldersMu. Event loops take Log.mu and none before it, so it is never held
// across a sync, an open or a cold read.
//
// A log's observer is called without Log.mu, and may call the methods that do not block. It
// runs on whichever goroutine has synced, which may be one inside a blocking call on the log.
package engine
