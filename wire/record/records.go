package record

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
)

// MaxRecordsBytes bounds the decompressed records of any batch, whatever the Rules say, so
// that Records can read all that Admit has let in.
const MaxRecordsBytes = 1 << 30

// Record is one message. A nil Key or Value is null, which is not the same as empty.
type Record struct {
	Offset, Timestamp int64
	Key, Value        []byte
	Headers           []Header
}

// Header is one of a record's headers. A nil Value is null.
type Header struct {
	Key   string
	Value []byte
}

// Records yields the records of a whole batch; their slices are valid until the next step.
// A malformed batch yields one error and no record. The CRC is left to CheckCRC.
func (b Batch) Records() iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		buf := getBuffer()
		defer buf.release()
		p, err := b.scannedRecords(buf)
		if err != nil {
			yield(Record{}, err)
			return
		}
		for r := range b.parse(p) {
			if b.IsLogAppendTime() {
				r.Timestamp = b.MaxTimestamp()
			}
			if !yield(r, nil) {
				return
			}
		}
	}
}

// EachKey visits the keys of a whole batch that are not null. It steps over the rest of each
// record unchecked, which makes it several times as fast as Records.
func (b Batch) EachKey(visit func(key []byte)) error {
	buf := getBuffer()
	defer buf.release()
	p, err := b.plainRecords(buf)
	for end := uint64(0); err == nil && end < uint64(len(p)); {
		length, at := uvarint(p, end)
		end = at + length>>1
		for at++; at < uint64(len(p)) && p[at] >= 0x80; at++ { // past the attributes, to the timestamp's last byte
		}
		_, at = uvarint(p, at+1)
		n, at := uvarint(p, at)
		if keyEnd := skipNullable(n, at); keyEnd > end || end > uint64(len(p)) {
			return errors.New("a record or its key has a false length")
		} else if n != null {
			visit(p[at:keyEnd])
		}
	}
	return err
}

// scannedRecords is plainRecords, made safe to parse.
func (b Batch) scannedRecords(buf *buffer) ([]byte, error) {
	p, err := b.plainRecords(buf)
	if err == nil {
		_, err = scan(p, b.Count(), b.FirstTimestamp())
	}
	return p, err
}

// plainRecords returns b's records, decompressed into buf if need be.
func (b Batch) plainRecords(buf *buffer) ([]byte, error) {
	whole, _, err := Split(b)
	if err != nil {
		return nil, err
	}
	p := []byte(whole[HeaderSize:])
	// Compaction can leave a header alone, whatever codec it names.
	if codec := b.Codec(); codec != None && len(p) > 0 {
		if err := codec.decompress(buf, p, MaxRecordsBytes); err != nil {
			return nil, fmt.Errorf("decompress %s records: %w", codec, err)
		}
		p = buf.bytes
	}
	return p, nil
}

// parse yields the records in p, which scan has accepted, with the producer's timestamps.
func (b Batch) parse(p []byte) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		var headers []Header
		for f := fields(p); len(f) > 0; {
			f.number() // the length
			f = f[1:]  // the attributes
			var r Record
			r.Timestamp = b.FirstTimestamp() + f.number()
			r.Offset = b.BaseOffset() + f.number()
			r.Key = f.bytes()
			r.Value = f.bytes()
			headers = headers[:0]
			for range f.number() {
				headers = append(headers, Header{string(f.bytes()), f.bytes()})
				r.Headers = headers
			}
			if !yield(r) {
				return
			}
		}
	}
}

// fields is what remains of records that scan has accepted.
type fields []byte

func (f *fields) number() int64 {
	if first := (*f)[0]; first < 0x80 {
		*f = (*f)[1:]
		return unzigzag(uint64(first))
	}
	v, size := binary.Varint(*f)
	*f = (*f)[size:]
	return v
}

func (f *fields) bytes() []byte {
	n := f.number()
	if n < 0 {
		return nil
	}
	b := (*f)[:n:n]
	*f = (*f)[n:]
	return b
}
