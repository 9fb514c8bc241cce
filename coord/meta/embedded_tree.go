package meta

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"path"

	"go.etcd.io/bbolt"
)

var bucketName = []byte("nodes")

// nodeHeaderBytes precede a node's data: its version (4), and the session that owns it or zero (8).
const nodeHeaderBytes = 12

// A tree gives ZooKeeper's rules to a bucket. A node's key is its parent's path, a zero byte and its
// name, so that siblings are neighbours.
type tree struct{ bucket *bbolt.Bucket }

func nodeKey(p string) []byte { return []byte(path.Dir(p) + "\x00" + path.Base(p)) }

func nodeOwner(value []byte) uint64 { return binary.BigEndian.Uint64(value[4:]) }

func (t tree) get(p string) (node Node, owner uint64) {
	value := t.bucket.Get(nodeKey(p))
	if value == nil {
		return Node{Exists: p == "/"}, 0
	}
	version := int32(binary.BigEndian.Uint32(value))
	return Node{Exists: true, Data: bytes.Clone(value[nodeHeaderBytes:]), Version: version}, nodeOwner(value)
}

func (t tree) put(p string, version int32, owner uint64, data []byte) error {
	value := make([]byte, 0, nodeHeaderBytes+len(data))
	value = binary.BigEndian.AppendUint32(value, uint32(version))
	value = binary.BigEndian.AppendUint64(value, owner)
	return t.bucket.Put(nodeKey(p), append(value, data...))
}

func (t tree) mustExist(p string) error {
	if node, _ := t.get(p); !node.Exists {
		return fmt.Errorf("%s: %w", p, ErrNoNode)
	}
	return nil
}

func (t tree) children(p string) iter.Seq[string] {
	return func(yield func(string) bool) {
		prefix := []byte(p + "\x00")
		cursor := t.bucket.Cursor()
		for key, _ := cursor.Seek(prefix); bytes.HasPrefix(key, prefix); key, _ = cursor.Next() {
			if !yield(string(key[len(prefix):])) {
				return
			}
		}
	}
}

// deletions returns the operations that delete every node with a matching owner.
func (t tree) deletions(match func(owner uint64) bool) (ops []Op) {
	cursor := t.bucket.Cursor()
	for key, value := cursor.First(); key != nil; key, value = cursor.Next() {
		if match(nodeOwner(value)) {
			parent, name, _ := bytes.Cut(key, []byte{0})
			ops = append(ops, deleteOp(path.Join(string(parent), string(name))))
		}
	}
	return ops
}

func (t tree) apply(op Op, session uint64) error {
	switch op.Kind {
	case OpCreate:
		return t.create(op, 0)
	case OpCreateEphemeral:
		return t.create(op, session)
	}
	node, owner := t.get(op.Path)
	switch {
	case !node.Exists:
		return ErrNoNode
	case op.Version != AnyVersion && op.Version != node.Version:
		return ErrBadVersion
	case op.Kind == OpSet:
		return t.put(op.Path, node.Version+1, owner, op.Data)
	case op.Kind == OpDelete:
		for range t.children(op.Path) {
			return ErrNotEmpty
		}
		return t.bucket.Delete(nodeKey(op.Path))
	}
	return nil
}

func (t tree) create(op Op, owner uint64) error {
	node, _ := t.get(op.Path)
	parent, parentOwner := t.get(path.Dir(op.Path))
	switch {
	case node.Exists:
		return ErrNodeExists
	case !parent.Exists:
		return ErrNoNode
	case parentOwner != 0:
		return ErrEphemeralParent
	}
	return t.put(op.Path, 0, owner, op.Data)
}
