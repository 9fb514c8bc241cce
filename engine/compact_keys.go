package engine

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"math/bits"
)

const (
	keySlotBytes = 24
	// firstSlots is about the size at which a large table starts.
	firstSlots = 1 << 12
	// lookAhead is how many keys wait to be put, so that their slots come from memory together.
	lookAhead = 32
)

// A keyMap holds the latest offset of each key, in a table that is at most four fifths full. A key
// is known by its GMAC under a secret that no client can learn, any more than a digest. So keys
// cannot be made to collide, and two among a billion keys of 1 KiB do so by a chance of 2^-62.
//
// It also has a bit for each of the first offsets that it is given, set once a later record has the
// same key. That spares those records a second digest and a second miss of the cache.
type keyMap struct {
	slots                []keySlot
	smallSlots, maxSlots int64
	used                 int64
	waiting              []keySlot
	touched              int64 // keeps the loads that warm the cache from being optimised away

	first    int64
	replaced []uint64

	mac   cipher.AEAD
	nonce [12]byte
	tag   [16]byte
}

type keySlot struct {
	digest [2]uint64
	end    int64 // the offset after the key's latest record; 0 in a free slot
}

// newKeyMap returns a map for a range of offsets, with room for as many keys as fit in maxBytes, and at least one.
func newKeyMap(first, end, maxBytes int64) (*keyMap, error) {
	words := min((end-first+63)/64, maxBytes/16/8) // a sixteenth of the memory at most
	fitting := (maxBytes - 8*words) / keySlotBytes
	m := &keyMap{smallSlots: fitting / 8, first: first, replaced: make([]uint64, words)}

	// A small table is the quicker. It doubles up to an eighth of the memory, and then moves to the rest.
	start := m.smallSlots
	for start > 2*firstSlots {
		start /= 2
	}
	if start < firstSlots {
		start = fitting
	} else {
		fitting -= m.smallSlots
	}
	m.maxSlots = max(min(fitting, end-first+(end-first+3)/4), 2)
	m.slots = make([]keySlot, max(min(start, m.maxSlots), 2))

	secret := make([]byte, aes.BlockSize)
	rand.Read(secret)
	block, err := aes.NewCipher(secret)
	if err == nil {
		m.mac, err = cipher.NewGCM(block)
	}
	return m, err
}

func (m *keyMap) digest(key []byte) [2]uint64 {
	const odd = 0x9e3779b97f4a7c15 // GMAC is linear, so keys in a pattern would crowd without it
	tag := m.mac.Seal(m.tag[:0], m.nonce[:], nil, key)
	return [2]uint64{binary.LittleEndian.Uint64(tag) * odd, binary.LittleEndian.Uint64(tag[8:])}
}

// room is how many more keys the table takes at its present size.
func (m *keyMap) room() int64 { return int64(len(m.slots))*4/5 - m.used }

func (m *keyMap) home(digest [2]uint64) uint64 {
	i, _ := bits.Mul64(digest[0], uint64(len(m.slots)))
	return i
}

// find returns a key's slot, or the free one that it would take.
func (m *keyMap) find(digest [2]uint64) *keySlot {
	i := m.home(digest)
	for m.slots[i].end != 0 && m.slots[i].digest != digest {
		if i++; i == uint64(len(m.slots)) {
			i = 0
		}
	}
	return &m.slots[i]
}

// put notes a key's latest offset. It returns false if the key is new and there is no room.
func (m *keyMap) put(key []byte, offset int64) bool {
	if n := int64(len(m.waiting)); n == lookAhead || n >= m.room() {
		if m.settle(); m.room() == 0 && int64(len(m.slots)) < m.maxSlots {
			m.grow()
		}
	}
	digest := m.digest(key)
	if m.room() == 0 && m.find(digest).end == 0 {
		return false
	}
	m.waiting = append(m.waiting, keySlot{digest, offset + 1})
	return true
}

func (m *keyMap) grow() {
	old, size := m.slots, 2*int64(len(m.slots))
	if size > m.smallSlots {
		size = m.maxSlots
	}
	m.slots = make([]keySlot, min(size, m.maxSlots))
	clear(m.slots) // a page that is read before it is written faults twice
	for _, slot := range old {
		if slot.end != 0 {
			*m.find(slot.digest) = slot
		}
	}
}

// settle moves the waiting keys into the table, which has room for them.
func (m *keyMap) settle() {
	for _, w := range m.waiting {
		m.touched += m.slots[m.home(w.digest)].end
	}
	for _, w := range m.waiting {
		slot := m.find(w.digest)
		if slot.end == 0 {
			m.used++
		} else if word, bit := m.bitOf(slot.end - 1); word != nil {
			*word |= bit
		}
		*slot = w
	}
	m.waiting = m.waiting[:0]
}

// bitOf returns no word for an offset that has no bit.
func (m *keyMap) bitOf(offset int64) (word *uint64, bit uint64) {
	if i := uint64(offset - m.first); i/64 < uint64(len(m.replaced)) {
		return &m.replaced[i/64], 1 << (i % 64)
	}
	return nil, 0
}

// supersedes says whether the map has the key at a later offset. The record must lie before the
// map's range, or have been put.
func (m *keyMap) supersedes(key []byte, offset int64) bool {
	if len(m.waiting) > 0 {
		m.settle()
	}
	if word, bit := m.bitOf(offset); word != nil {
		return *word&bit != 0
	}
	return m.find(m.digest(key)).end > offset+1
}
