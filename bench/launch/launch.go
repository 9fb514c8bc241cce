// Package launch runs Weir and Apache Kafka as child processes on loopback, for the benchmark and
// the end-to-end tests.
//
// A Broker owns one folder, which holds its data and its output, and keeps its address across
// restarts. A [Cluster] is several Brokers that serve the same topics.
// A Broker is not safe for concurrent use.
package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	startTimeout = 2 * time.Minute
	stopTimeout  = time.Minute
	pollInterval = 10 * time.Millisecond
	outputTail   = 8 << 10 // bytes of a broker's output that errors quote
)

// Broker is a broker process that can be started, stopped and started again.
type Broker struct {
	ID      int32  // set by a Cluster
	Addr    string // where clients connect
	DataDir string
	// OutputPath is the file with all that the broker has printed, over all its runs.
	OutputPath string
	Argv       []string // the command line, which may be changed before any Start
	// Options are what a client needs to be served at Addr, such as TLS and a login.
	Options []kgo.Opt

	name      string
	isKafka   bool
	listeners string // in Kafka's notation
	cleanExit int    // the exit code after SIGTERM

	cmd    *exec.Cmd
	frozen bool
	exited chan struct{} // closed once cmd.ProcessState is set
}

func newBroker(name, dir string) (*Broker, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	addr, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	return &Broker{
		Addr: addr, DataDir: filepath.Join(dir, "data"), name: name, listeners: "PLAINTEXT://" + addr, OutputPath: filepath.Join(dir, "output"),
	}, nil
}

// Weir prepares "weir serve" in dir, on default settings but for flags.
func Weir(binary, dir string, flags ...string) (*Broker, error) {
	b, err := newBroker("Weir", dir)
	if err != nil {
		return nil, err
	}
	b.Argv = append([]string{binary, "serve", "--data-dir", b.DataDir, "--listen", b.Addr, "--http", "off"}, flags...)
	return b, nil
}

// Set adds settings, as key=value, to the command line.
func (b *Broker) Set(settings ...string) {
	flag := "--set"
	if b.isKafka {
		flag = "--override"
	}
	for _, setting := range settings {
		b.Argv = append(b.Argv, flag, setting)
	}
}

// Environ is this process's environment without the variables that would change Weir's settings.
func Environ() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "WEIR_") })
}

// Start runs the broker and waits until it lists itself in Metadata. On failure no process is left.
func (b *Broker) Start(ctx context.Context) error {
	if err := b.spawn(); err != nil {
		return fmt.Errorf("start %s: %w", b.name, err)
	}
	if err := b.awaitServing(ctx); err != nil {
		b.Kill()
		return fmt.Errorf("start %s: %w\n%s", b.name, err, b.Output())
	}
	return nil
}

func (b *Broker) spawn() error {
	output, err := os.OpenFile(b.OutputPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	cmd := exec.Command(b.Argv[0], b.Argv[1:]...)
	cmd.Env = Environ()
	cmd.Stdout, cmd.Stderr = output, output
	cmd.SysProcAttr = dieWithParent()

	started, exited := make(chan error), make(chan struct{})
	go func() {
		// Linux takes the thread that forked for the parent, so it must outlive the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread() // or the thread would end, and any other child of its with it
		defer close(exited)
		err := cmd.Start()
		_ = output.Close() // only the child writes to it
		started <- err
		if err == nil {
			_ = cmd.Wait() // ProcessState tells how it ended
		}
	}()
	if err := <-started; err != nil {
		return err
	}
	b.cmd, b.exited = cmd, exited
	return nil
}

func (b *Broker) awaitServing(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	isSelf := func(m kmsg.MetadataResponseBroker) bool { return fmt.Sprintf("%s:%d", m.Host, m.Port) == b.Addr }
	for {
		resp, err := b.Request(ctx, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}})
		if err == nil && slices.ContainsFunc(resp.(*kmsg.MetadataResponse).Brokers, isSelf) {
			return nil
		}
		select {
		case <-b.exited:
			return fmt.Errorf("it ended with %v", b.cmd.ProcessState)
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(pollInterval):
		}
	}
}

// Request sends one request to this very broker, over a new connection, and does not repeat it.
func (b *Broker) Request(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	client, err := kgo.NewClient(append(slices.Clip(b.Options), kgo.SeedBrokers(b.Addr), kgo.RequestTimeoutOverhead(stopTimeout))...)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return client.SeedBrokers()[0].Request(ctx, req)
}

// Freeze sends SIGSTOP: the broker's connections stay open, and nothing on them is answered.
func (b *Broker) Freeze() error {
	b.frozen = true
	return b.cmd.Process.Signal(syscall.SIGSTOP)
}

// Thaw undoes Freeze.
func (b *Broker) Thaw() error {
	b.frozen = false
	return b.cmd.Process.Signal(syscall.SIGCONT)
}

// Running says that the broker has been started, and not stopped, killed or frozen since.
func (b *Broker) Running() bool { return b.cmd != nil && !b.frozen }

// Died returns an error if the broker's process has ended by itself.
func (b *Broker) Died() error {
	if b.cmd == nil {
		return nil
	}
	select {
	case <-b.exited:
		return fmt.Errorf("%s ended by itself with %v\n%s", b.name, b.cmd.ProcessState, b.Output())
	default:
		return nil
	}
}

// PID is the id of the process that Start last made.
func (b *Broker) PID() int { return b.cmd.Process.Pid }

// Stop sends SIGTERM and waits. It fails unless the broker ends cleanly and in time, and does
// nothing to a broker that was not started or was stopped or killed since.
func (b *Broker) Stop() error {
	if b.cmd == nil {
		return nil
	}
	defer b.Kill()
	if err := errors.Join(b.Thaw(), b.cmd.Process.Signal(syscall.SIGTERM)); err != nil {
		return fmt.Errorf("stop %s: %w\n%s", b.name, err, b.Output())
	}
	select {
	case <-b.exited:
	case <-time.After(stopTimeout):
		return fmt.Errorf("%s still ran %v after SIGTERM\n%s", b.name, stopTimeout, b.Output())
	}
	if state := b.cmd.ProcessState; state.ExitCode() != b.cleanExit {
		return fmt.Errorf("%s ended with %v\n%s", b.name, state, b.Output())
	}
	return nil
}

// Kill sends SIGKILL and waits for the process to be gone.
func (b *Broker) Kill() {
	if b.cmd == nil {
		return
	}
	_ = b.cmd.Process.Kill() // fails only if it has ended already
	<-b.exited
	b.cmd, b.frozen = nil, false
}

// Log returns all of the file at OutputPath.
func (b *Broker) Log() string {
	output, err := os.ReadFile(b.OutputPath)
	if err != nil {
		return err.Error()
	}
	return string(output)
}

// Output returns as much of the end of Log as an error quotes.
func (b *Broker) Output() string {
	log := b.Log()
	return log[max(0, len(log)-outputTail):]
}
