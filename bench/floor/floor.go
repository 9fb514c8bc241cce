// Package floor is the least that any broker must do for a load: a server that makes the system
// calls for its bytes and its syncs, as cheaply as it can, and nothing else.
//
// It reads requests, writes each partition's batches to a file of that partition, and answers. It
// checks nothing, keeps no index, makes its files before the first request, and trusts its client,
// which must send batches of one size and read every answer. Only Linux has it.
package floor

// Syncing is a way to make appends durable before they are answered.
type Syncing string

// Which way is the cheaper depends on the load and the disk.
const (
	// NoSync answers once the bytes are written.
	NoSync Syncing = ""
	// Journal overwrites one file with a copy of all that came during the last sync, and syncs the
	// partitions' files only when it has to reuse the space.
	Journal Syncing = "journal"
	// Files syncs the partitions' own files, all with one call.
	Files Syncing = "files"
)

// Options say what a server has to do.
type Options struct {
	Dir        string // an empty folder for its files
	Partitions int
	Replicas   int // copies of each batch, each through a socket of its own; the first is the server's
	Syncing    Syncing
	// Tail has each fetch wait for the next batch, which is sent from memory.
	Tail  bool
	Loops int // one a core if zero
}
