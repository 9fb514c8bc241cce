package record

import (
	"errors"
	"fmt"
	"io"
	"slices"
)

// Codec is a batch's compression, numbered as in its attributes.
type Codec int8

// The codecs of the protocol.
const (
	None Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

var codecNames = []string{"none", "gzip", "snappy", "lz4", "zstd"}

// String returns the codec's name in a producer's settings.
func (c Codec) String() string {
	if c < None || c > Zstd {
		return fmt.Sprintf("codec(%d)", int8(c))
	}
	return codecNames[c]
}

// ParseCodec is the inverse of String. It also takes "uncompressed", a topic's word for None.
func ParseCodec(name string) (Codec, bool) {
	if name == "uncompressed" {
		return None, true
	}
	i := slices.Index(codecNames, name)
	return Codec(max(i, 0)), i >= 0
}

var (
	errTooLarge = errors.New("the output exceeds the limit")
	// Clients disagree on what follows a stream: some read on, some stop and some fail.
	errTrailing = errors.New("bytes follow the end of the stream")
)

// decompress fills the empty buffer dst from src, or returns errTooLarge as soon as the output
// is known to pass limit. It takes only the forms of each codec that all clients can read.
func (c Codec) decompress(dst *buffer, src []byte, limit int) error {
	dst.ceiling = limit
	switch c {
	case Gzip:
		return decompressGzip(dst, src, limit)
	case Snappy:
		return decompressSnappy(dst, src, limit)
	case LZ4:
		return decompressLZ4(dst, src, limit)
	case Zstd:
		return decompressZstd(dst, src, limit)
	default:
		return errors.New("unknown codec")
	}
}

// compress appends src to dst, framed as the Java client frames it.
func (c Codec) compress(dst *buffer, src []byte) {
	switch c {
	case Gzip:
		compressGzip(dst, src)
	case Snappy:
		compressSnappy(dst, src)
	case LZ4:
		compressLZ4(dst, src)
	case Zstd:
		compressZstd(dst, src)
	default:
		panic("record: cannot compress with " + c.String())
	}
}

// writeStream sends src through an encoder that writes to a buffer.
func writeStream(w io.WriteCloser, src []byte) {
	_, err := w.Write(src)
	must(errors.Join(err, w.Close()))
}

// must is for errors that no input can cause: constant options, and writes to memory.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
