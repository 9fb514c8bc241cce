// Package find searches a topic's records where they are stored. docs/search.md describes it.
//
// A [Query] is what a person asks. [Run] turns it into a series of [Request]s to the partitions' leaders,
// for the command line and for the HTTP port alike. A broker keeps nothing between two requests: each
// carries [Cursor]s, gets a bounded page, and says where to go on. To cancel is to stop asking.
package find

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir-mq/weir/internal/human"
	"github.com/weir-mq/weir/wire/record"
)

// DefaultLimit is the Limit of a new query.
const DefaultLimit = 1000

// A Query asks for the committed records of a topic that pass a filter.
type Query struct {
	Topic      string
	Partitions []int32 // nil for all
	Filter
	// From and To bound the offsets in each partition. To is the first that is not wanted.
	From, To int64
	// Last, unless it is 0, keeps only that many of each partition's newest matches.
	Last int64
	// Limit, unless it is 0, ends the search after that many records.
	Limit int64
}

// NewQuery returns the query that browses a topic from its start.
func NewQuery(topic string) Query {
	return Query{Topic: topic, Filter: Filter{BeforeMs: math.MaxInt64}, To: math.MaxInt64, Limit: DefaultLimit}
}

// Set narrows the query by one flag of weir find, or one parameter of /api/find.
func (q *Query) Set(name, value string, now time.Time) (err error) {
	switch name {
	case "partition":
		var n int64
		if n, err = parseCount(value, 0, math.MaxInt32); !slices.Contains(q.Partitions, int32(n)) {
			q.Partitions = append(q.Partitions, int32(n))
		}
	case "key", "key_base64":
		key := []byte(value)
		if name != "key" {
			key, err = base64.StdEncoding.DecodeString(value)
		}
		if q.Key != nil {
			return errors.New("a search takes one key")
		}
		q.Key = key
	case "header":
		key, wanted, exact := strings.Cut(value, "=")
		if q.Headers = append(q.Headers, record.Header{Key: key}); exact {
			q.Headers[len(q.Headers)-1].Value = []byte(wanted)
		}
	case "contains":
		q.Contains = append(q.Contains, []byte(value))
	case "from":
		err = parseBound(value, now, &q.From, &q.SinceMs)
	case "to":
		err = parseBound(value, now, &q.To, &q.BeforeMs)
	case "last":
		q.Last, err = parseCount(value, 1, math.MaxInt32)
	case "limit":
		q.Limit, err = parseCount(value, 0, math.MaxInt64)
	default:
		return errors.New("a search has no such parameter")
	}
	if err != nil {
		return err
	}
	return q.check()
}

func parseCount(text string, least, most int64) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%.40q is not a number from %d to %d", text, least, most)
	}
	return n, nil
}

// parseBound takes a bare number for an offset. Unix time needs its @.
func parseBound(text string, now time.Time, offset, timeMs *int64) error {
	if n, err := strconv.ParseUint(text, 10, 63); err == nil {
		*offset = int64(n)
		return nil
	}
	at, err := human.ParseTime(text, now)
	if err != nil {
		return fmt.Errorf("%w, nor an offset", err)
	}
	*timeMs = at.UnixMilli()
	return nil
}
