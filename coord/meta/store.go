package meta

import (
	"context"
	"errors"
)

// A Reader shows a tree of nodes.
type Reader interface {
	// Read returns one Node for each path. Writes may fall between the reads.
	Read(ctx context.Context, paths ...string) ([]Node, error)
	// Children returns the sorted names of a node's children, or ErrNoNode.
	Children(ctx context.Context, path string) ([]string, error)
}

// Store is one client of a tree of nodes. A path is absolute, as in "/topics/x"; the root always
// exists and holds no data. It is safe for concurrent use, and no read shows an older tree than an
// earlier call did.
//
// A Store outlives its sessions. When one expires, its ephemeral nodes are gone, all its watches fire,
// and the Store goes on under a new one. It learns of that only when it reaches the server again.
// Watches outlast a mere reconnect and miss no change, but may fire without one.
type Store interface {
	Reader
	// Commit applies all of ops, in order and durably, or none. After an error other than this
	// package's, it is unknown which.
	Commit(ctx context.Context, ops ...Op) error
	// WatchNode returns a channel that is closed when the node is next created, set or deleted, or
	// when the session ends. To miss nothing, watch first and then read.
	WatchNode(ctx context.Context, path string) (<-chan struct{}, error)
	// WatchChildren is like WatchNode, for the creation or deletion of a child and for the deletion
	// of the node itself, which must exist.
	WatchChildren(ctx context.Context, path string) (<-chan struct{}, error)
	// Close ends the session and deletes its ephemeral nodes.
	Close() error
}

// The refusals of a Store. A Commit that returns one has changed nothing.
var (
	ErrNoNode          = errors.New("no such node")
	ErrNodeExists      = errors.New("node already exists")
	ErrBadVersion      = errors.New("node has another version")
	ErrNotEmpty        = errors.New("node has children")
	ErrEphemeralParent = errors.New("an ephemeral node cannot have children")
	ErrClosed          = errors.New("metadata session is closed")
)

// Node is what a path holds. The caller owns Data.
type Node struct {
	Exists  bool
	Data    []byte
	Version int32 // 0 at creation, and one more with each OpSet
}

// OpKind says what an Op does.
type OpKind uint8

// The kinds of Op. A node can be created only under an existing one, and deleted only when it has no
// children.
const (
	OpCreate          OpKind = iota
	OpCreateEphemeral        // the node lasts as long as the session
	OpSet
	OpDelete
	OpCheck // changes nothing, and fails as an OpSet would
)

// AnyVersion matches every version of an existing node.
const AnyVersion int32 = -1

// Op is one part of a transaction.
type Op struct {
	Kind    OpKind
	Path    string
	Data    []byte
	Version int32 // the version that OpSet, OpDelete and OpCheck demand
}

// An event is what a watch waits for.
type event struct {
	path     string
	children bool
}
