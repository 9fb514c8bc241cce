package engine

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"math/bits"
)

const keySlotBytes = 24

// A keyMap holds the latest offset of each key, in a table of fixed size that is at most four
// fifths full. A key is known by 128 bits of its SHA-256 under a salt that no client can learn, so
// keys cannot be made to collide, and two among a billion do so by a chance of 2^-69.
type keyMap struct {
	slots []keySlot
	room  int64 // for new keys

	hash hash.Hash
	salt [16]byte
	sum  [sha256.Size]byte
}

type keySlot struct {
	digest [2]uint64
	end    int64 // the offset after the key's latest record; 0 in a free slot
}

// newKeyMap returns a map for so many keys, or as many as fit in maxBytes, and at least one.
func newKeyMap(keys, maxBytes int64) *keyMap {
	room := max(min(keys, maxBytes/keySlotBytes*4/5), 1)
	m := &keyMap{slots: make([]keySlot, room+(room+3)/4), room: room, hash: sha256.New()}
	rand.Read(m.salt[:])
	return m
}

// find returns the key's slot, or the free one that it would take, and its digest.
func (m *keyMap) find(key []byte) (*keySlot, [2]uint64) {
	m.hash.Reset()
	m.hash.Write(m.salt[:])
	m.hash.Write(key)
	sum := m.hash.Sum(m.sum[:0])
	digest := [2]uint64{binary.LittleEndian.Uint64(sum), binary.LittleEndian.Uint64(sum[8:])}
	i, _ := bits.Mul64(digest[0], uint64(len(m.slots)))
	for m.slots[i].end != 0 && m.slots[i].digest != digest {
		if i++; i == uint64(len(m.slots)) {
			i = 0
		}
	}
	return &m.slots[i], digest
}

// put notes a key's latest offset. It returns false if the key is new and there is no room.
func (m *keyMap) put(key []byte, offset int64) bool {
	slot, digest := m.find(key)
	if slot.end == 0 {
		if m.room == 0 {
			return false
		}
		m.room--
	}
	*slot = keySlot{digest, offset + 1}
	return true
}

// supersedes says whether the map has the key at a later offset.
func (m *keyMap) supersedes(key []byte, offset int64) bool {
	slot, _ := m.find(key)
	return slot.end > offset+1
}
