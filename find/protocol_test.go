package find

import (
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/wire/record"
)

func FuzzMessagesReadBack(f *testing.F) {
	q, _ := queryOf("key= header=a header=b= contains=c from=-1s") // the test of filters vouches for these
	f.Add((&Request{Topic: "t", Filter: q.Filter, MaxRecords: 7, Largest: 8, Cursors: []Cursor{{1, 2, 3, true}}}).AppendTo(nil))
	f.Add((&Request{Cursors: make([]Cursor, MaxCursors+1)}).AppendTo(nil))
	f.Add((&Response{Needs: 9, TopicID: []byte("id"), Parts: []Part{{Count: 1, Records: []record.Record{{Key: []byte{}, Headers: q.Headers}}, Err: kerr.CorruptMessage}}}).AppendTo(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		var req, reqAgain Request
		if req.ReadFrom(data) == nil && (reqAgain.ReadFrom(req.AppendTo(nil)) != nil || !reflect.DeepEqual(req, reqAgain) || len(req.Cursors) > MaxCursors) {
			t.Errorf("%+v reads back as %+v", req, reqAgain)
		}
		var resp, respAgain Response
		if resp.ReadFrom(data) == nil && (respAgain.ReadFrom(resp.AppendTo(nil)) != nil || !reflect.DeepEqual(resp, respAgain)) {
			t.Errorf("%+v reads back as %+v", resp, respAgain)
		}
	})
}
