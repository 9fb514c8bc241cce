package bench

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// call sends one request and waits for its answer. The version must be one without tagged fields.
// The answer's strings and bytes are valid until the next call.
func call[R kmsg.UnsafeReadFrom](c *conn, req kmsg.Request) (R, error) {
	resp := req.ResponseKind().(R)
	return resp, c.ask(formatter.AppendRequest(make([]byte, 0, 256), req, 0), resp)
}

// ask is call for a request that is encoded already.
func (c *conn) ask(r request, resp kmsg.UnsafeReadFrom) error {
	c.queue(r)
	if err := c.flush(); err != nil {
		return err
	}
	return c.receive(resp)
}

// measureCalls has every worker repeat an operation until the time is up, and counts each
// operation as one record.
func measureCalls[W any](t *topic, workers []W, operation func(W) error) (Result, error) {
	if t.payload.count() != 1 {
		return Result{}, errors.New("this load takes no batch size")
	}
	result, err := t.measure(func(m *meter) error {
		return inParallel(workers, func(w W) error {
			for more := true; more; more = !m.timeUp() {
				if err := operation(w); err != nil {
					return err
				}
				m.batches.Add(1)
			}
			return nil
		})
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
