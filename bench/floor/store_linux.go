package floor

import (
	"errors"
	"io"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/weir-mq/weir/wire"
	"github.com/weir-mq/weir/wire/record"
)

// maxReserveBytes is the most that is allocated ahead of a file's end, which spares each write a
// search for blocks.
const maxReserveBytes = 64 << 20

type partition struct {
	fd int

	mu                  sync.Mutex
	batchBytes, records int64 // of every batch
	batches             int64
	reserved            int64
	waiting             []*tailer
}

// store writes the batches of the Produce requests that were read, with one call for each
// partition, and has them answered.
func (l *loop) store(fd int) error {
	for _, follower := range l.followers {
		if err := send(follower, l.in, 0); err != nil {
			return err
		}
	}
	l.out = l.out[:0]
	for _, frame := range l.frames {
		if err := l.take(frame); err != nil {
			return err
		}
	}
	for _, index := range l.touched {
		if err := l.write(index); err != nil {
			return err
		}
	}
	l.touched = l.touched[:0]
	if l.syncer != nil {
		l.syncer.add(l.in)
	}

	// The followers' answers are as long as ours, and say nothing new.
	for _, follower := range l.followers {
		l.in = l.in[:0]
		if err := l.fill(follower, len(l.out)); err != nil {
			return err
		}
	}
	if l.syncer != nil {
		l.syncer.answer(fd, l.out)
		return nil
	}
	return send(fd, l.out, 0)
}

// take gives a request's batches their offsets, and queues them and the answer.
func (l *loop) take(frame []byte) error {
	header, body, err := wire.ParseHeader(frame)
	if err := errors.Join(err, l.produce.Decode(header.Version, body)); err != nil {
		return err
	}
	for i := range l.produce.Partitions {
		sent := &l.produce.Partitions[i]
		batch, p := record.Batch(sent.Records), &l.partitions[sent.Index]
		p.mu.Lock()
		p.batchBytes, p.records = int64(len(batch)), int64(batch.Count())
		sent.Result.BaseOffset = p.batches * p.records
		p.batches++
		p.mu.Unlock()
		batch.SetBaseOffset(sent.Result.BaseOffset)
		if l.pieces[sent.Index] = append(l.pieces[sent.Index], batch); len(l.pieces[sent.Index]) == 1 {
			l.touched = append(l.touched, sent.Index)
		}
	}
	l.out = l.produce.AppendResponse(l.out, header.CorrelationID, header.Version, nil)
	return nil
}

// write stores a partition's queued batches where the first one's offset says. If connections share
// a partition their batches can overlap, which costs the same.
func (l *loop) write(index int32) error {
	p, pieces := &l.partitions[index], l.pieces[index]
	l.pieces[index] = pieces[:0]
	p.mu.Lock()
	defer p.mu.Unlock()
	position, size := record.Batch(pieces[0]).BaseOffset()/p.records*p.batchBytes, int64(len(pieces))*p.batchBytes
	if size > int64(os.Getpagesize()) && position+size > p.reserved {
		p.reserved = position + size + min(position, maxReserveBytes)
		if err := unix.Fallocate(p.fd, unix.FALLOC_FL_KEEP_SIZE, position, p.reserved-position); err != nil {
			return os.NewSyscallError("fallocate", err)
		}
	}
	n, err := unix.Pwritev(p.fd, pieces, position)
	if err == nil && int64(n) < size {
		err = io.ErrShortWrite
	}
	if err != nil || len(p.waiting) == 0 {
		return os.NewSyscallError("pwritev", err)
	}
	news := wire.FetchPartition{Index: index, Records: slices.Concat(pieces...)}
	for _, t := range p.waiting {
		if !t.answered {
			t.answered, t.buffer = true, l.tail[:0]
			err, l.tail = errors.Join(err, t.send(news)), t.buffer
		}
	}
	p.waiting = p.waiting[:0]
	return err
}
