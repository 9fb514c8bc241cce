// Package zktest runs a real ZooKeeper on loopback for tests and benchmarks, alone or as an ensemble,
// and a proxy that breaks the connections to it on demand.
//
// The server is Debian's, or else the one that `make test` puts in .cache/zookeeper.
package zktest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// MinSessionTimeout is the shortest session that the server grants. It looks for expired ones only once
// in a tick of 2 s, ZooKeeper's usual, so a session lasts up to that much longer.
const MinSessionTimeout = 500 * time.Millisecond

const (
	debianJar    = "/usr/share/java/zookeeper.jar"
	debianLogger = "/usr/share/java/slf4j-simple.jar"
	startTimeout = 3 * time.Minute
)

const configText = `minSessionTimeout=%d
dataDir=%s
clientPortAddress=%s
clientPort=%d
maxClientCnxns=0
admin.enableServer=false
`

// Server is one ZooKeeper process. Only Addr is safe for concurrent use.
type Server struct {
	dir, addr, classPath string
	jvmFlags             []string

	process *os.Process
	exited  chan struct{}
}

// Start runs a standalone server on a free port, with its data and its log in dir, and waits until it serves.
func Start(dir string) (*Server, error) {
	addrs, err := freeAddrs("127.0.0.1", 1)
	if err != nil {
		return nil, err
	}
	s, err := configure(dir, addrs[0], "tickTime=2000\n", "-Xmx512m")
	if err != nil {
		return nil, err
	}
	if err := s.launch(); err != nil {
		return nil, err
	}
	return s, nil
}

// freeAddrs returns different addresses that nothing listens on.
func freeAddrs(host string, count int) (addrs []*net.TCPAddr, err error) {
	for range count {
		l, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
		if err != nil {
			return nil, err
		}
		defer func() { _ = l.Close() }() // held until all are chosen
		addrs = append(addrs, l.Addr().(*net.TCPAddr))
	}
	return addrs, nil
}

func configure(dir string, addr *net.TCPAddr, settings string, jvmFlags ...string) (*Server, error) {
	classPath, err := ClassPath()
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir, addr: addr.String(), classPath: classPath, jvmFlags: jvmFlags}
	config := fmt.Appendf([]byte(settings), configText, MinSessionTimeout.Milliseconds(), s.DataDir(), addr.IP, addr.Port)
	return s, errors.Join(os.MkdirAll(s.DataDir(), 0o700), os.WriteFile(filepath.Join(dir, "zoo.cfg"), config, 0o600))
}

// ClassPath returns where Java finds the server.
func ClassPath() (string, error) {
	if _, err := os.Stat(debianJar); err == nil {
		return debianJar + ":" + debianLogger, nil
	}
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		jars := filepath.Join(dir, ".cache", "zookeeper")
		if _, err := os.Stat(jars); err == nil {
			return filepath.Join(jars, "*"), nil
		}
	}
	return "", errors.New("found no ZooKeeper in " + debianJar + " or .cache/zookeeper: run `make zookeeper`")
}

// Addr returns the server's HOST:PORT, which a Restart keeps.
func (s *Server) Addr() string { return s.addr }

// DataDir returns the folder of the server's snapshots and transaction logs.
func (s *Server) DataDir() string { return filepath.Join(s.dir, "data") }

func (s *Server) logPath() string { return filepath.Join(s.dir, "zookeeper.log") }

func (s *Server) launch() error {
	if err := s.spawn(); err != nil {
		return err
	}
	return s.awaitServing()
}

func (s *Server) spawn() error {
	log, err := os.OpenFile(s.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	// QuorumPeerMain runs standalone if the configuration names no peers.
	cmd := exec.Command("java", slices.Concat(s.jvmFlags, []string{"-XX:+UseSerialGC", "-XX:-UsePerfData", "-XX:+DisableAttachMechanism",
		"-Dzookeeper.jmx.log4j.disable=true", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", s.classPath,
		"org.apache.zookeeper.server.quorum.QuorumPeerMain", filepath.Join(s.dir, "zoo.cfg")})...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, diesWithParent()
	if err := errors.Join(cmd.Start(), log.Close()); err != nil {
		return fmt.Errorf("start ZooKeeper: %w", err)
	}
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // it ends by a signal
		close(exited)
	}()
	return nil
}

func (s *Server) awaitServing() error {
	for deadline := time.After(startTimeout); !s.serving(); {
		select {
		case <-s.exited:
			text, err := os.ReadFile(s.logPath())
			return errors.Join(fmt.Errorf("ZooKeeper ended as it started:\n%s", text), err)
		case <-deadline:
			return errors.Join(fmt.Errorf("ZooKeeper did not serve within %v: see %s", startTimeout, s.logPath()), s.Kill())
		case <-time.After(20 * time.Millisecond):
		}
	}
	return nil
}

func (s *Server) serving() bool {
	conn, err := net.DialTimeout("tcp", s.addr, time.Second)
	if err != nil {
		return false
	}
	defer func() { _ = conn.Close() }()
	if _, err := io.WriteString(conn, "srvr"); errors.Join(err, conn.SetDeadline(time.Now().Add(time.Second))) != nil {
		return false
	}
	status, err := io.ReadAll(conn)
	return err == nil && bytes.Contains(status, []byte("Mode: "))
}

// Stop ends the server with SIGTERM and waits for that. It may be paused, or have ended already.
func (s *Server) Stop() error { return s.end(syscall.SIGTERM, syscall.SIGCONT) }

// Kill is like Stop, with SIGKILL.
func (s *Server) Kill() error { return s.end(syscall.SIGKILL) }

func (s *Server) running() bool {
	select {
	case <-s.exited:
		return false
	default:
		return s.process != nil
	}
}

func (s *Server) end(signals ...os.Signal) error {
	if !s.running() {
		return nil
	}
	for _, signal := range signals {
		if err := s.process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
			return err
		}
	}
	<-s.exited
	return nil
}

// Restart kills the server if it is running, and starts it again with the same port and data.
func (s *Server) Restart() error {
	if err := s.Kill(); err != nil {
		return err
	}
	return s.launch()
}

// Pause freezes the server. Its connections stay open, and new ones are accepted but not answered.
func (s *Server) Pause() error { return s.process.Signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (s *Server) Resume() error { return s.process.Signal(syscall.SIGCONT) }
