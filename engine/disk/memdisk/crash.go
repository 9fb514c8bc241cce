package memdisk

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// sectorBytes is the unit in which unsynced bytes survive or not.
const sectorBytes = 512

// Survival says what a crash leaves of all that was not synced.
type Survival int

const (
	// All is kill -9: nothing is lost, and what was not synced still is not.
	All Survival = iota
	// Some is a power cut in which each sector, size and name survives or not, by chance.
	Some
	// Nothing is a power cut that leaves only what was synced.
	Nothing
)

// Crash stops the disk, and returns a new one that holds what survives. The seed decides
// what is left to chance. The new disk has no hook, lock or open file.
func (d *Disk) Crash(survival Survival, seed uint64) *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.down = true

	copies := map[*node]*node{}
	next := &Disk{root: d.root.clone(copies), locked: map[*node]bool{}, capacity: d.capacity}
	for _, c := range d.unsynced {
		var links change
		for _, l := range c {
			links = append(links, link{l.folder.clone(copies), l.name, l.node.clone(copies)})
		}
		next.unsynced = append(next.unsynced, links)
	}
	if survival == All {
		return next
	}

	choose := rand.New(rand.NewPCG(seed, 0)).IntN
	if survival == Nothing {
		choose = func(int) int { return 0 }
	}
	for _, c := range next.unsynced {
		if choose(2) == 1 {
			c.persist()
		}
	}
	next.unsynced = nil
	next.root.forget(choose)
	return next
}

func (n *node) clone(copies map[*node]*node) *node {
	if n == nil || copies[n] != nil {
		return copies[n]
	}
	c := &node{names: maps.Clone(n.names), syncedNames: maps.Clone(n.syncedNames), data: slices.Clone(n.data), sizes: slices.Clone(n.sizes)}
	copies[n] = c
	for _, version := range n.versions {
		c.versions = append(c.versions, slices.Clone(version))
	}
	for _, names := range []map[string]*node{c.names, c.syncedNames} {
		for name, child := range names {
			names[name] = child.clone(copies)
		}
	}
	return c
}

// forget settles a tree. Of the ways that anything may be, choose picks one; the first is
// the synced one.
func (n *node) forget(choose func(ways int) int) {
	if n.names != nil {
		n.names = maps.Clone(n.syncedNames)
		for _, name := range slices.Sorted(maps.Keys(n.names)) {
			n.names[name].forget(choose)
		}
		return
	}
	versions := slices.Concat(n.versions, [][]byte{n.data})
	n.data = make([]byte, n.sizes[choose(len(n.sizes))])
	for at := 0; at < len(n.data); at += sectorBytes {
		copy(n.data[at:min(at+sectorBytes, len(n.data))], from(versions[choose(len(versions))], at))
	}
	n.versions, n.sizes = [][]byte{slices.Clone(n.data)}, []int{len(n.data)}
}
