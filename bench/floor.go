package bench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/weir-mq/weir/bench/floor"
	"github.com/weir-mq/weir/wire/record"
)

// FloorWork is the load that a floor is for.
type FloorWork int

// The loads that have a floor.
const (
	FloorProduce FloorWork = iota
	FloorConsume
	FloorLatency
	FloorIdempotent
)

// FloorOptions say how to measure a floor.
type FloorOptions struct {
	Weir string // the binary, whose "bench floor serve" calls ServeFloor
	Dir  string // the server's files go in a temporary folder under it
	Work FloorWork
	Sync bool // answer only what is on disk
}

// Floor puts a load on the server of package floor, in a process of its own, whose CPU time counts
// as the broker's. Of the ways to sync it tries each, and returns the fastest.
func Floor(ctx context.Context, load Load, o FloorOptions) (best Result, err error) {
	if err := load.check(); err != nil {
		return Result{}, err
	}
	ways := []floor.Syncing{floor.NoSync}
	if o.Sync {
		ways = []floor.Syncing{floor.Journal, floor.Files}
	}
	if o.Sync && o.Work == FloorLatency {
		return Result{}, errors.New("the floor of the latency load cannot sync")
	}
	for _, way := range ways {
		result, err := o.measure(ctx, load, way)
		if err != nil {
			return Result{}, fmt.Errorf("floor: %w", err)
		}
		if result.RecordsPerSecond > best.RecordsPerSecond {
			best = result
		}
	}
	return best, nil
}

func (o *FloorOptions) measure(ctx context.Context, load Load, way floor.Syncing) (_ Result, err error) {
	dir, err := os.MkdirTemp(o.Dir, "weir-floor-")
	if err != nil {
		return Result{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	var complaint strings.Builder
	server := exec.CommandContext(ctx, o.Weir, "bench", "floor", "serve")
	server.Stderr = &complaint
	orders, inErr := server.StdinPipe()
	answers, outErr := server.StdoutPipe()
	if err := errors.Join(inErr, outErr, server.Start()); err != nil {
		return Result{}, err
	}
	defer func() {
		if ended := errors.Join(orders.Close(), server.Wait()); ended != nil {
			err = errors.Join(err, fmt.Errorf("%w: %s", ended, complaint.String()))
		}
	}()
	var addr string
	options := floor.Options{Dir: dir, Partitions: load.Partitions, Replicas: load.Replicas, Syncing: way, Tail: o.Work == FloorLatency}
	if o.Work == FloorIdempotent { // more loops would only sleep more often, and the generator pays to wake them
		options.Loops = halfTheCores()
	}
	if err := errors.Join(json.NewEncoder(orders).Encode(options), json.NewDecoder(answers).Decode(&addr)); err != nil {
		return Result{}, err
	}

	load.PIDs = []int{server.Process.Pid}
	t := &topic{load: &load, name: TopicPrefix + "floor", payload: newPayload(&load), leaders: map[string][]int32{}, primed: o.Work == FloorProduce}
	for index := range int32(load.Partitions) {
		t.leaders[addr] = append(t.leaders[addr], index)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if o.Work == FloorLatency {
		return t.pace(ctx)
	}
	if o.Work == FloorIdempotent {
		return t.sequence(ctx, func(context.Context) (record.Producer, error) { return record.Producer{}, nil })
	}
	writer, writing := *t, load
	if o.Work == FloorConsume { // batches would overlap in a partition that connections share
		writer.load, writing.Connections = &writing, min(load.Connections, load.Partitions)
	}
	filled, ends, err := writer.flood(ctx)
	if err != nil || o.Work == FloorProduce {
		return filled, err
	}
	return t.replay(ctx, filled, ends)
}

// ServeFloor is the other process of Floor. It reads its options from in, writes its address to
// out, and returns when in ends.
func ServeFloor(in io.Reader, out io.Writer) error {
	var options floor.Options
	if err := json.NewDecoder(in).Decode(&options); err != nil {
		return err
	}
	addr, failed, err := floor.Start(options)
	if err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() {
		err := json.NewEncoder(out).Encode(addr)
		if err == nil {
			_, err = io.Copy(io.Discard, in)
		}
		ended <- err
	}()
	select {
	case err = <-failed:
	case err = <-ended:
	}
	return err
}
