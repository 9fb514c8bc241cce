package find

import (
	"cmp"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/coder"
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
	// PageBytes ends a page of records, after the one that reaches it.
	PageBytes = 1 << 20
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
	// Largest is the size of the largest record that the sender has room for. Up to PageBytes it always has.
	Largest int32
	Cursors []Cursor
}

// A Response has the first of the request's cursors: none, if the broker had no turn to give.
type Response struct {
	version
	ThrottleMs int32
	Scanned    int64 // records
	// Needs, unless it is 0, is the size of a match that ended the page by being over the request's Largest.
	Needs int32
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
func (r *Request) AppendTo(dst []byte) []byte { return coder.Append(dst, r.code) }

// ReadFrom implements kmsg.Request. It refuses a request that is out of bounds.
func (r *Request) ReadFrom(src []byte) error {
	if err := cmp.Or(coder.Read(src, r.code), r.check()); err != nil || len(r.Cursors) <= MaxCursors {
		return err
	}
	return errors.New("too many cursors")
}

// RequestKind implements kmsg.Response.
func (*Response) RequestKind() kmsg.Request { return new(Request) }

// AppendTo implements kmsg.Response.
func (r *Response) AppendTo(dst []byte) []byte { return coder.Append(dst, r.code) }

// ReadFrom implements kmsg.Response.
func (r *Response) ReadFrom(src []byte) error { return coder.Read(src, r.code) }

// Throttle implements kmsg.ThrottleResponse.
func (r *Response) Throttle() (int32, bool) { return r.ThrottleMs, true }

func (r *Request) code(c *coder.Coder) {
	c.Text(&r.Topic)
	c.NullableBytes(&r.Filter.Key)
	coder.List(c, &r.Headers, codeHeader)
	coder.List(c, &r.Contains, func(text *[]byte, c *coder.Coder) { c.NullableBytes(text) })
	coder.Numbers(c, &r.SinceMs, &r.BeforeMs)
	coder.Numbers(c, &r.MaxRecords, &r.Largest)
	coder.List(c, &r.Cursors, (*Cursor).code)
}

func (r *Response) code(c *coder.Coder) {
	coder.Numbers(c, &r.ThrottleMs, &r.Needs)
	coder.Numbers(c, &r.Scanned)
	c.NullableBytes(&r.TopicID)
	coder.List(c, &r.Parts, (*Part).code)
}

func (u *Cursor) code(c *coder.Coder) {
	coder.Numbers(c, &u.Partition)
	coder.Numbers(c, &u.From, &u.To)
	c.Bool(&u.Counts)
}

func (p *Part) code(c *coder.Coder) {
	p.Cursor.code(c)
	coder.Numbers(c, &p.LogStart, &p.Count)
	coder.List(c, &p.Records, func(r *record.Record, c *coder.Coder) {
		coder.Numbers(c, &r.Offset, &r.Timestamp)
		c.NullableBytes(&r.Key)
		c.NullableBytes(&r.Value)
		coder.List(c, &r.Headers, codeHeader)
	})
	code, message := refusal.Code(p.Err), ""
	if p.Err != nil {
		message = p.Err.Error()
	}
	coder.Numbers(c, &code)
	if c.Text(&message); c.Reading() && code != 0 {
		p.Err = refusal.New(kerr.TypedErrorForCode(code), "%s", message)
	}
}

func codeHeader(h *record.Header, c *coder.Coder) {
	c.Text(&h.Key)
	c.NullableBytes(&h.Value)
}
