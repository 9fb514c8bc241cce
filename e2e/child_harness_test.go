//go:build e2e

package e2e

import (
	"bytes"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

// A child is a client program that runs beside a test, and never outlives it.
type child struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr bytes.Buffer // may be read once it has exited
	exited         chan struct{}
}

func startChild(t *testing.T, cmd *exec.Cmd) *child {
	t.Helper()
	p := &child{t: t, cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	check(t, cmd.Start())
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // ProcessState tells how it ended
	}()
	t.Cleanup(func() {
		if p.kill(); t.Failed() {
			t.Logf("%v printed:\n%s\n%s", cmd, tail(p.stdout.Bytes()), tail(p.stderr.Bytes()))
		}
	})
	return p
}

// tail is as much of a program's output as a failure quotes.
func tail(output []byte) []byte { return output[max(0, len(output)-8<<10):] }

// checkRunning spares a test the wait for a program that has died.
func (p *child) checkRunning() {
	p.t.Helper()
	select {
	case <-p.exited:
		p.t.Fatalf("%v ended with %v", p.cmd, p.cmd.ProcessState)
	default:
	}
}

func (p *child) kill() {
	_ = p.cmd.Process.Kill() // fails only if it has ended already
	<-p.exited
}

// stop sends SIGTERM, after which the program must succeed, and returns what it printed.
func (p *child) stop() string {
	p.t.Helper()
	check(p.t, p.cmd.Process.Signal(syscall.SIGTERM))
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Fatalf("%v still runs after SIGTERM", p.cmd)
	}
	if !p.cmd.ProcessState.Success() {
		p.t.Fatalf("%v ended with %v", p.cmd, p.cmd.ProcessState)
	}
	return p.stdout.String()
}

// awaitBeside is eventually for what programs have to do. They must stay up, and its pace leaves them some CPU.
func awaitBeside(t *testing.T, programs []*child, what string, condition func() bool) {
	t.Helper()
	pace := time.Tick(100 * time.Millisecond)
	eventually(t, what, func() bool {
		<-pace
		for _, p := range programs {
			p.checkRunning()
		}
		return condition()
	})
}

func (p *child) await(what string, condition func() bool) {
	p.t.Helper()
	awaitBeside(p.t, []*child{p}, what, condition)
}
