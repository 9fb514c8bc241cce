package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"runtime"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// call sends one request and waits for its answer. The version must be one without tagged fields.
// The answer's strings and bytes are valid until the next call.
func call[R kmsg.UnsafeReadFrom](c *conn, req kmsg.Request) (R, error) {
	resp := req.ResponseKind().(R)
	if err := c.send(req); err != nil {
		return resp, err
	}
	return resp, c.receive(resp)
}

// send is the first half of call.
func (c *conn) send(req kmsg.Request) error {
	c.queue(formatter.AppendRequest(make([]byte, 0, 256), req, 0))
	return c.flush()
}

// A caller has a connection, and one request at a time on it.
type caller interface {
	ask() error
	hear() error // checks the answer
}

// callInTurn keeps every caller's request in flight until the meter says to stop, and counts each
// as one batch. A goroutine for each caller would cost more than the broker does, so there is one
// for every two cores, and it goes round its callers.
func callInTurn[C caller](m *meter, callers []C) error {
	goroutines := halfTheCores()
	return inParallel(slices.Collect(slices.Chunk(callers, (len(callers)+goroutines-1)/goroutines)), func(ring []C) error {
		for asked, more := false, true; asked || more; asked, more = more, more && !m.timeUp() && !m.full() {
			for _, c := range ring {
				if asked {
					if err := c.hear(); err != nil {
						return err
					}
					m.batches.Add(1)
				}
				if more {
					if err := c.ask(); err != nil {
						return err
					}
				}
			}
		}
		return nil
	})
}

func halfTheCores() int { return max(runtime.GOMAXPROCS(0)/2, 1) }

// repeat has every worker repeat an operation until the time is up.
func repeat[W any](m *meter, workers []W, operation func(W) error) error {
	return inParallel(workers, func(w W) error {
		for more := true; more; more = !m.timeUp() {
			if err := operation(w); err != nil {
				return err
			}
			m.batches.Add(1)
		}
		return nil
	})
}

// measureCalls is measure for operations that are not writes, each of which counts as one record.
func (t *topic) measureCalls(work func(*meter) error) (Result, error) {
	if t.payload.count() != 1 {
		return Result{}, errors.New("this load takes no batch size")
	}
	result, err := t.measure(func(m *meter) error {
		m.maxBatches = math.MaxInt64
		return work(m)
	})
	result.MBPerSecond, result.WrittenBytes = 0, 0
	return result, err
}

// groupCoordinator returns the address of a group's coordinator, once it answers for the group.
func (t *topic) groupCoordinator(ctx context.Context, group string) (addr string, err error) {
	err = await(ctx, fmt.Sprintf("the coordinator of %q", group), func(ctx context.Context) error {
		found := t.admin.FindGroupCoordinators(ctx, group)[group]
		if found.Err != nil {
			return found.Err
		}
		addr = net.JoinHostPort(found.Host, strconv.Itoa(int(found.Port)))
		_, err := t.admin.FetchOffsets(ctx, group)
		return err
	})
	return addr, err
}
