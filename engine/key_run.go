package engine

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"sort"
)

// A key index file is runs, and a run is blocks: a header, then entries in order. Each block has its
// own checksum, so that a lookup checks just what it reads.
const (
	keyBlockBytes   = 512
	keyBlockEntries = 63
	keyNumberAt     = 8 * keyBlockEntries
	keySumAt        = keyNumberAt + 4

	// guessBlocks is four standard deviations of where a hash lies in the longest run.
	guessBlocks = 32
)

var keyMagic = [8]byte([]byte("weirkey1"))

// A keyEntry is a key's hash, and below that the position of a batch that has the key.
type keyEntry uint64

const (
	// anyKey is the hash that stands for all the keys of a batch that has too many to list.
	anyKey  = 0
	padding = keyEntry(math.MaxUint64)
)

func keyHash(key []byte) uint32 { return max(crc32.Checksum(key, castagnoli), anyKey+1) }

func newKeyEntry(hash uint32, position int64) keyEntry {
	return keyEntry(hash)<<32 | keyEntry(position)
}
func (e keyEntry) hash() uint32    { return uint32(e >> 32) }
func (e keyEntry) position() int64 { return int64(uint32(e)) }

// A runHeader says which batches a run covers: those from position From up to Limit, in the
// segment that has this Revision. End is the offset after them.
type runHeader struct {
	Magic                      [8]byte
	Revision, From, Limit, End int64
	Entries                    int64
	// LastBatch is how the last of them begins, up to its CRC. With its offset and its leader epoch,
	// that tells this log from any other.
	LastPosition int64
	LastBatch    [21]byte
}

// A keyRun is a run in its file.
type keyRun struct {
	runHeader
	at  int64
	sum uint32 // of the header. Its blocks' checksums start from it, so none of another run's passes.
}

func (r *keyRun) blocks() int  { return int((r.Entries + keyBlockEntries - 1) / keyBlockEntries) }
func (r *keyRun) after() int64 { return r.blockAt(r.blocks()) }

func (r *keyRun) blockAt(i int) int64 { return r.at + int64(1+i)*keyBlockBytes }

// encode appends the run, with these entries, to dst.
func (r *keyRun) encode(dst []byte, entries []keyEntry) []byte {
	r.Magic, r.Entries, r.sum = keyMagic, int64(len(entries)), 0
	add := func() []byte {
		dst = append(dst, make([]byte, keyBlockBytes)...)
		return dst[len(dst)-keyBlockBytes:]
	}
	seal := func(block []byte) uint32 {
		sum := crc32.Update(r.sum, castagnoli, block[:keySumAt])
		binary.BigEndian.PutUint32(block[keySumAt:], sum)
		return sum
	}
	header := add()
	_, _ = binary.Encode(header, binary.BigEndian, r.runHeader) // it fits
	r.sum = seal(header)
	for number := range r.blocks() {
		block, rest := add(), entries[number*keyBlockEntries:]
		for i := range keyBlockEntries {
			e := padding
			if i < len(rest) {
				e = rest[i]
			}
			binary.BigEndian.PutUint64(block[8*i:], uint64(e))
		}
		binary.BigEndian.PutUint32(block[keyNumberAt:], uint32(number))
		seal(block)
	}
	return dst
}

// readRuns returns the runs at the start of a file, as far as they are whole and follow each other.
func readRuns(file io.ReaderAt, size int64) (runs []keyRun) {
	block := make([]byte, keyBlockBytes)
	for r := (keyRun{}); r.at < size; r.at = r.after() {
		if _, err := file.ReadAt(block, r.at); err != nil {
			break
		}
		from := r.Limit
		_, _ = binary.Decode(block, binary.BigEndian, &r.runHeader) // it fits
		r.sum = crc32.Checksum(block[:keySumAt], castagnoli)
		if r.sum != binary.BigEndian.Uint32(block[keySumAt:]) || r.Magic != keyMagic || r.From != from || r.Limit <= from ||
			r.Entries < 0 || r.Entries > size || r.after() > size {
			break
		}
		runs = append(runs, r)
	}
	return runs
}

// runsEnd returns how much of their file the runs take.
func runsEnd(runs []keyRun) int64 {
	if len(runs) == 0 {
		return 0
	}
	return runs[len(runs)-1].after()
}

type keyBlock []byte

func (b keyBlock) entry(i int) keyEntry { return keyEntry(binary.BigEndian.Uint64(b[8*i:])) }

// block returns one of the run's blocks of entries, or nil if it is damaged.
func (r *keyRun) block(file []byte, i int) keyBlock {
	b := file[r.blockAt(i):][:keyBlockBytes]
	if binary.BigEndian.Uint32(b[keyNumberAt:]) != uint32(i) || crc32.Update(r.sum, castagnoli, b[:keySumAt]) != binary.BigEndian.Uint32(b[keySumAt:]) {
		return nil
	}
	return b
}

// each visits the entries in order, from the first that is not below least, while visit says so.
func (r *keyRun) each(file []byte, least keyEntry, visit func(keyEntry) bool) (err error) {
	reaches := func(i int) bool {
		b := r.block(file, i)
		if b == nil {
			err = errBadIndex
		}
		return b == nil || b.entry(keyBlockEntries-1) >= least
	}
	// Hashes are spread evenly, so a guess spares a cold search most of its pages.
	from, to := 0, r.blocks()
	guess := int(int64(least.hash()) * int64(to) >> 32)
	for _, i := range [...]int{guess - guessBlocks, guess + guessBlocks} {
		switch {
		case i < from || i >= to:
		case reaches(i):
			to = i
		default:
			from = i + 1
		}
	}
	from += sort.Search(to-from, func(i int) bool { return reaches(from + i) })
	for ; err == nil && from < r.blocks(); from++ {
		b := r.block(file, from)
		if b == nil {
			return errBadIndex
		}
		for i := range keyBlockEntries {
			if e := b.entry(i); e == padding || e >= least && !visit(e) {
				return nil
			}
		}
	}
	return err
}

// positions returns where the first batches that may have a key start, from a position on.
func (r *keyRun) positions(file []byte, hash uint32, from int64, most int) (found []int64, err error) {
	for _, hash := range [...]uint32{hash, anyKey} {
		before := len(found)
		err := r.each(file, newKeyEntry(hash, from), func(e keyEntry) bool {
			if e.hash() == hash {
				found = append(found, e.position())
			}
			return e.hash() == hash && len(found) < before+most
		})
		if err != nil {
			return nil, err
		}
	}
	slices.Sort(found)
	found = slices.Compact(found)
	return found[:min(len(found), most)], nil
}
