package record

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// zlib refuses a header with any of these flags; Go and Java ignore them.
const gzipFlagsAt, gzipReservedFlags = 3, 0xe0

type gzipDecoder struct {
	src    bytes.Reader
	stream gzip.Reader
}

var (
	gzipDecoders = sync.Pool{New: func() any { return new(gzipDecoder) }}
	gzipEncoders = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}
)

// decompressGzip reads exactly one member, as librdkafka does.
func decompressGzip(dst *buffer, src []byte, limit int) error {
	d := gzipDecoders.Get().(*gzipDecoder)
	defer gzipDecoders.Put(d)
	d.src.Reset(src)
	defer d.src.Reset(nil)
	if err := d.stream.Reset(&d.src); err != nil {
		return err
	}
	if src[gzipFlagsAt]&gzipReservedFlags != 0 {
		return gzip.ErrHeader
	}
	d.stream.Multistream(false)
	for {
		n, err := d.stream.Read(dst.spare(1 << 10))
		dst.advance(n)
		switch {
		case len(dst.bytes) > limit:
			return errTooLarge
		case err == nil:
		case !errors.Is(err, io.EOF):
			return err
		case d.src.Len() > 0:
			return errTrailing
		default:
			return nil
		}
	}
}

func compressGzip(dst *buffer, src []byte) {
	w := gzipEncoders.Get().(*gzip.Writer)
	defer gzipEncoders.Put(w)
	w.Reset(dst)
	writeStream(w, src)
	w.Reset(nil) // lets go of dst
}
