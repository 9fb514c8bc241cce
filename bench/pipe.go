package bench

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/bench/launch"
)

// A Pipe is a command-line client that has one record to a line. Its loads have one partition, so
// that the lines have an order. The clock runs from the start of its process to the end.
type Pipe struct {
	// Command gives the command line, for a topic and the number of its lines.
	Command func(broker, topic string, lines int64) []string
	Dir     string // for the file of lines
}

// Produce has the client send a file of load.MaxBytes, and at least one line. With the clock
// stopped, it reads all of them back.
func (p Pipe) Produce(ctx context.Context, load Load) (Result, error) {
	return p.withFile(ctx, load, func(ctx context.Context, t *topic, file *os.File) (Result, error) {
		lines := max(load.MaxBytes/int64(load.RecordBytes), 1)
		if err := errors.Join(t.payload.writeLines(file, lines), file.Sync(), rewind(file)); err != nil {
			return Result{}, err
		}
		result, err := p.run(ctx, t, lines, file, nil)
		if err != nil {
			return Result{}, err
		}
		ends, err := t.endsOf(ctx, lines)
		if err != nil {
			return Result{}, err
		}
		return result, t.readRecords(ctx, nil, ends, func(r *kgo.Record) error {
			if !bytes.Equal(r.Value, t.payload.value(r.Offset)) {
				return errNotSent
			}
			return nil
		})
	})
}

// Consume fills the topic with load.MaxBytes, and has the client print it to a file. With the clock
// stopped, it checks every line.
func (p Pipe) Consume(ctx context.Context, load Load) (Result, error) {
	return p.withFile(ctx, load, func(ctx context.Context, t *topic, file *os.File) (Result, error) {
		filled, _, err := t.preload(ctx)
		if err != nil {
			return Result{}, err
		}
		result, err := p.run(ctx, t, filled.Records, nil, file)
		if err := errors.Join(err, rewind(file)); err != nil {
			return Result{}, err
		}
		return result, t.payload.checkLines(bufio.NewReaderSize(file, 1<<20), filled.Records)
	})
}

func (p Pipe) withFile(ctx context.Context, load Load, run func(context.Context, *topic, *os.File) (Result, error)) (_ Result, err error) {
	file, err := os.CreateTemp(p.Dir, "lines-")
	if err != nil {
		return Result{}, err
	}
	defer func() { err = errors.Join(err, file.Close(), os.Remove(file.Name())) }()
	load.Partitions = 1
	return withTopic(ctx, load, func(ctx context.Context, t *topic) (Result, error) { return run(ctx, t, file) })
}

func (p Pipe) run(ctx context.Context, t *topic, lines int64, in io.Reader, out io.Writer) (Result, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	argv := p.Command(t.load.Brokers[0], t.name, lines)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	var complaints bytes.Buffer
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = launch.Environ(), in, out, &complaints
	result, err := t.measure(func(*meter) error { return cmd.Run() })
	if err != nil {
		return Result{}, fmt.Errorf("%s: %w\n%.2000s", argv[0], err, &complaints)
	}
	result.GeneratorCPUSeconds += cpuOf(cmd)
	return t.resultOf(result, lines), nil
}

func rewind(file *os.File) error {
	_, err := file.Seek(0, io.SeekStart)
	return err
}

// writeLines writes so many of the payload's values in turn.
func (p *payload) writeLines(w io.Writer, lines int64) error {
	out := bufio.NewWriter(w)
	for n := range lines {
		_, _ = out.Write(p.value(n)) // Flush has the error
		_ = out.WriteByte('\n')
	}
	return out.Flush()
}

// checkLines fails unless the input is just so many of the payload's values in turn.
func (p *payload) checkLines(in io.Reader, lines int64) error {
	line := make([]byte, len(p.value(0))+1)
	for n := range lines {
		_, err := io.ReadFull(in, line)
		if value, whole := bytes.CutSuffix(line, []byte("\n")); err != nil || !whole || !bytes.Equal(value, p.value(n)) {
			return errors.Join(fmt.Errorf("line %d of %d is not the one that was sent", n+1, lines), err)
		}
	}
	if n, _ := in.Read(line); n > 0 {
		return fmt.Errorf("there are more than the %d lines that were sent", lines)
	}
	return nil
}
