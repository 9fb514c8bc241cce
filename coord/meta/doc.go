// Package meta holds what the cluster knows about itself: brokers, topics, partition state,
// settings, users, ACLs and quotas. docs/metadata.md describes the stored format.
//
// It has three layers:
//
//   - A [Store] is a tree of versioned nodes, shaped like ZooKeeper. [Embedded] is one in a file.
//   - An [Image] is the whole state at one revision, and a [Draft] is the next one in the making.
//     Neither does I/O.
//   - [Load] builds an image from a store, and a [Writer] stores the difference that a draft made.
//
// A [Snapshot] is the whole tree at one revision, for backups. A [Restore] takes one back into use.
//
// Invariants:
//
//   - An image, and all that it points to, never changes. Images share whatever is equal in them, so
//     any goroutine may read one without a lock, and none may write to it.
//   - Every change to the image rewrites /revision under a version check, so a writer that has been replaced
//     can change nothing.
//   - The store holds a valid image after every transaction, also in the middle of a change that
//     needs several.
package meta
