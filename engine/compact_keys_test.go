package engine

import (
	"fmt"
	"slices"
	"testing"
)

func keyMapOf(t *testing.T, first, end, maxBytes int64) *keyMap {
	m, err := newKeyMap(first, end, maxBytes)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestKeyMapIsSizedToTheJob(t *testing.T) {
	equal(t, "slots for few keys", len(keyMapOf(t, 0, 8, 1<<30).slots), 10)
	m := keyMapOf(t, 0, 1<<40, 107*keySlotBytes)
	equal(t, "slots at the limit", len(m.slots), 100)
	for i := range int64(81) {
		equal(t, "room for a new key", m.put(fmt.Append(nil, i), i), i < 80)
	}
	equal(t, "room for a known key", m.put([]byte("7"), 90), true)
	equal(t, "replaced", [3]bool{m.supersedes([]byte("7"), 7), m.supersedes([]byte("7"), 90), m.supersedes([]byte("8"), 8)}, [3]bool{true})
}

func TestKeyMapJudgesOffsetsWithAndWithoutABitAlike(t *testing.T) {
	const first, end, keys = 100, 2000, 50
	m := keyMapOf(t, first, end, 100*keySlotBytes)
	equal(t, "some offsets have no bit", 64*len(m.replaced) < end-first-keys, true)
	for i := int64(first); i < end; i++ {
		equal(t, "room", m.put(fmt.Append(nil, i%keys), i), true)
	}
	for i := range int64(end) {
		equal(t, fmt.Sprint("offset ", i, " is replaced"), m.supersedes(fmt.Append(nil, i%keys), i), i < end-keys)
	}
	equal(t, "an older key that did not come again is replaced", m.supersedes([]byte("other"), 0), false)
}

func TestKeyMapGrowsWithinItsMemory(t *testing.T) {
	const maxBytes = 4 << 20
	m := keyMapOf(t, 1<<30, 1<<40, maxBytes)
	keys, sizes := int64(0), []int{len(m.slots)}
	for ; m.put(fmt.Append(nil, keys), 1<<30+keys); keys++ {
		sizes = slices.Compact(append(sizes, len(m.slots)))
	}
	equal(t, "sizes", fmt.Sprint(sizes), "[5120 10240 20480 143360]")
	equal(t, "bytes of the last two and the bits", (20480+143360)*keySlotBytes+8*len(m.replaced), maxBytes)
	for i := range keys + 1 {
		equal(t, "the key is known", m.supersedes(fmt.Append(nil, i), 0), i < keys)
	}
}
