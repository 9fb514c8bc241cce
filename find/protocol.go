package find

import (
	"cmp"
	"errors"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/wire/record"
)

const (
	// APIKey is far from Kafka's keys and from those that other brokers have added.
	APIKey int16 = 0x5746
	// SoftwareName is what a client must call itself in ApiVersions to be told of APIKey.
	SoftwareName = "weir"

	// MaxCursors is how many partitions one request may name.
	MaxCursors = 1024
	// MaxRequestBytes holds the largest request.
	MaxRequestBytes = 128 << 10
	// MaxRecordBytes is the largest record that a response can carry.
	MaxRecordBytes = 64 << 20
)

// A Cursor is what is left of one partition's search: the offsets from From up to To.
type Cursor struct {
	Partition int32
	From, To  int64
	// Counts asks for the number of matches, and not for the records.
	Counts bool
}

// A Request asks a leader to move cursors on, in their order, for one page.
type Request struct {
	version
	Topic string
	Filter
	MaxRecords int32
	Cursors    []Cursor
}

// A Response has the first of the request's cursors: none, if the broker had no turn to give.
type Response struct {
	version
	ThrottleMs int32
	Scanned    int64 // records
	// TopicID tells the topic from another of the same name. It is nil if the broker has found none.
	TopicID []byte
	Parts   []Part
}

// A Part is what one cursor has passed. Its To is at most the last stable offset, so that a
// search ends though records keep coming.
type Part struct {
	Cursor
	LogStart int64
	Count    int64 // of the matches, if the cursor Counts
	Records  []record.Record
	Err      error // what stopped the cursor after them
}

// version is what the two messages share of kmsg's interfaces. There is only version 0.
type version struct{}

func (version) Key() int16        { return APIKey }
func (version) MaxVersion() int16 { return 0 }
func (version) GetVersion() int16 { return 0 }
func (version) SetVersion(int16)  {}
func (version) IsFlexible() bool  { return true }

// Key implements kmsg.Request. The filter's is Filter.Key.
func (*Request) Key() int16 { return APIKey }

// ResponseKind implements kmsg.Request.
func (*Request) ResponseKind() kmsg.Response { return new(Response) }

// AppendTo implements kmsg.Request.
func (r *Request) AppendTo(dst []byte) []byte { return encode(dst, r.code) }

// ReadFrom implements kmsg.Request. It refuses a request that is out of bounds.
func (r *Request) ReadFrom(src []byte) error {
	if err := cmp.Or(decode(src, r.code), r.check()); err != nil || len(r.Cursors) <= MaxCursors {
		return err
	}
	return errors.New("too many cursors")
}

// RequestKind implements kmsg.Response.
func (*Response) RequestKind() kmsg.Request { return new(Request) }

// AppendTo implements kmsg.Response.
func (r *Response) AppendTo(dst []byte) []byte { return encode(dst, r.code) }

// ReadFrom implements kmsg.Response.
func (r *Response) ReadFrom(src []byte) error { return decode(src, r.code) }

// Throttle implements kmsg.ThrottleResponse.
func (r *Response) Throttle() (int32, bool) { return r.ThrottleMs, true }

func (r *Request) code(c *coder) {
	c.text(&r.Topic)
	c.bytes(&r.Filter.Key)
	list(c, &r.Headers, codeHeader)
	list(c, &r.Contains, func(text *[]byte, c *coder) { c.bytes(text) })
	numbers(c, &r.SinceMs, &r.BeforeMs)
	numbers(c, &r.MaxRecords)
	list(c, &r.Cursors, (*Cursor).code)
}

func (r *Response) code(c *coder) {
	numbers(c, &r.ThrottleMs)
	numbers(c, &r.Scanned)
	c.bytes(&r.TopicID)
	list(c, &r.Parts, (*Part).code)
}

func (u *Cursor) code(c *coder) {
	numbers(c, &u.Partition)
	numbers(c, &u.From, &u.To)
	c.flag(&u.Counts)
}

func (p *Part) code(c *coder) {
	p.Cursor.code(c)
	numbers(c, &p.LogStart, &p.Count)
	list(c, &p.Records, func(r *record.Record, c *coder) {
		numbers(c, &r.Offset, &r.Timestamp)
		c.bytes(&r.Key)
		c.bytes(&r.Value)
		list(c, &r.Headers, codeHeader)
	})
	code, message := refusal.Code(p.Err), ""
	if p.Err != nil {
		message = p.Err.Error()
	}
	numbers(c, &code)
	if c.text(&message); c.reading && code != 0 {
		p.Err = refusal.New(kerr.TypedErrorForCode(code), "%s", message)
	}
}

func codeHeader(h *record.Header, c *coder) {
	c.text(&h.Key)
	c.bytes(&h.Value)
}

// A coder writes or reads a message, so that one function describes both directions. Numbers are zigzag
// varints. Bytes and lists start with their length, which is -1 for null. Bytes that are read alias the input.
type coder struct {
	kbin.Reader
	reading bool
	out     []byte
}

func encode(dst []byte, code func(*coder)) []byte {
	c := coder{out: dst}
	code(&c)
	return c.out
}

func decode(src []byte, code func(*coder)) error {
	c := coder{Reader: kbin.Reader{Src: src}, reading: true}
	code(&c)
	return c.Complete()
}

func numbers[T int16 | int32 | int64](c *coder, values ...*T) {
	for _, v := range values {
		if c.reading {
			*v = T(c.Varlong())
		} else {
			c.out = kbin.AppendVarlong(c.out, int64(*v))
		}
	}
}

func (c *coder) flag(v *bool) {
	if c.reading {
		*v = c.Bool()
	} else {
		c.out = kbin.AppendBool(c.out, *v)
	}
}

func (c *coder) bytes(v *[]byte) {
	if c.reading {
		*v = c.VarintBytes()
	} else {
		c.out = kbin.AppendVarintBytes(c.out, *v)
	}
}

func (c *coder) text(v *string) {
	if c.reading {
		*v = c.VarintString()
	} else {
		c.out = kbin.AppendVarintString(c.out, *v)
	}
}

// list takes memory for the items that are there, and not for those that are claimed.
func list[T any](c *coder, items *[]T, code func(*T, *coder)) {
	n := int64(len(*items))
	numbers(c, &n)
	for i := 0; int64(i) < n && c.Ok(); i++ {
		if c.reading {
			*items = append((*items)[:i], *new(T))
		}
		code(&(*items)[i], c)
	}
}
