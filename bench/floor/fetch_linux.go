package floor

import (
	"errors"
	"os"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sys/unix"

	"github.com/weir-mq/weir/internal/filerange"
	"github.com/weir-mq/weir/wire"
)

// A reply is the answer to a Fetch on its way out. It is a wire.Sink.
type reply struct {
	fd            int
	correlationID int32
	version       int16
	buffer        []byte
	err           error
}

func (r *reply) Buffer() []byte  { return r.buffer }
func (r *reply) Commit(b []byte) { r.buffer = b }

func (r *reply) SendFile(from filerange.Range) {
	r.err, r.buffer = errors.Join(r.err, send(r.fd, r.buffer, unix.MSG_MORE)), r.buffer[:0]
	for end := from.Offset + from.Length; r.err == nil && from.Offset < end; {
		_, err := retried(func() (int, error) {
			return unix.Sendfile(r.fd, int(from.File.Fd()), &from.Offset, int(end-from.Offset))
		})
		r.err = os.NewSyscallError("sendfile", err)
	}
}

func (r *reply) send(partitions ...wire.FetchPartition) error {
	resp := wire.FetchResponse{Partitions: partitions}
	resp.Send(r, r.correlationID, r.version)
	return errors.Join(r.err, send(r.fd, r.buffer, 0))
}

// file is a partition's descriptor as a filerange.File.
type file int

func (f file) ReadAt(p []byte, position int64) (int, error) { return unix.Pread(int(f), p, position) }
func (f file) Fd() uintptr                                  { return uintptr(f) }
func (file) Suspect()                                       {}
func (file) Release()                                       {}

// fetch sends what there is from the files. If there is nothing, the next append answers.
func (l *loop) fetch(fd int, frame []byte) error {
	var req kmsg.FetchRequest
	header, body, err := wire.ParseHeader(frame)
	if err := errors.Join(err, wire.Decode(&req, header.Version, body)); err != nil {
		return err
	}
	r := reply{fd: fd, correlationID: header.CorrelationID, version: header.Version, buffer: l.out[:0]}
	var (
		found []wire.FetchPartition
		asked []*partition
	)
	for _, want := range req.Topics[0].Partitions {
		p := &l.partitions[want.Partition]
		asked = append(asked, p)
		if want.FetchOffset < p.batches*p.records {
			first := want.FetchOffset / p.records
			batches := min(p.batches-first, max(1, int64(want.PartitionMaxBytes)/p.batchBytes))
			from := filerange.Range{File: file(p.fd), Offset: first * p.batchBytes, Length: batches * p.batchBytes}
			found = append(found, wire.FetchPartition{Index: want.Partition, Range: from})
		}
	}
	if len(found) > 0 {
		return r.send(found...)
	}
	waiting := &tailer{reply: r}
	for _, p := range asked {
		p.waiting = append(p.waiting, waiting)
	}
	return nil
}

// A tailer is a fetch that waits. Only a server with one loop has any.
type tailer struct {
	reply
	answered bool
}
