// Package zktest runs a real ZooKeeper on loopback for tests and benchmarks, and a proxy that breaks
// the connections to it on demand.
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
	"syscall"
	"time"
)

// MinSessionTimeout is the shortest session that the server grants. It looks for expired ones only once
// in a tick of 2 s, ZooKeeper's usual, so a session lasts up to that much longer.
const MinSessionTimeout = 500 * time.Millisecond

const (
	debianJar    = "/usr/share/java/zookeeper.jar"
	debianLogger = "/usr/share/java/slf4j-simple.jar"
	startTimeout = time.Minute
)

const configText = `tickTime=2000
minSessionTimeout=%d
dataDir=%s
clientPortAddress=127.0.0.1
clientPort=%d
maxClientCnxns=0
admin.enableServer=false
`

// Server is one standalone ZooKeeper. Only Addr is safe for concurrent use.
type Server struct {
	dir, addr, classPath string

	process *os.Process
	exited  chan struct{}
}

// Start runs a server on a free port, with its data and its log in dir, and waits until it serves.
func Start(dir string) (*Server, error) {
	classPath, err := findJars()
	if err != nil {
		return nil, err
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir, addr: l.Addr().String(), classPath: classPath}
	config := fmt.Appendf(nil, configText, MinSessionTimeout.Milliseconds(), s.DataDir(), l.Addr().(*net.TCPAddr).Port)
	if err := errors.Join(l.Close(), os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "zoo.cfg"), config, 0o600)); err != nil {
		return nil, err
	}
	if err := s.launch(); err != nil {
		return nil, err
	}
	return s, nil
}

func findJars() (classPath string, err error) {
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

func (s *Server) launch() error {
	log, err := os.OpenFile(filepath.Join(s.dir, "zookeeper.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	cmd := exec.Command("java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-XX:+DisableAttachMechanism",
		"-Dzookeeper.jmx.log4j.disable=true", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", s.classPath,
		"org.apache.zookeeper.server.ZooKeeperServerMain", filepath.Join(s.dir, "zoo.cfg"))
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
	for deadline := time.After(startTimeout); !s.serving(); {
		select {
		case <-exited:
			text, err := os.ReadFile(log.Name())
			return errors.Join(fmt.Errorf("ZooKeeper ended as it started:\n%s", text), err)
		case <-deadline:
			return errors.Join(fmt.Errorf("ZooKeeper did not serve within %v: see %s", startTimeout, log.Name()), s.Kill())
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
	return err == nil && bytes.Contains(status, []byte("Mode: standalone"))
}

// Stop ends the server with SIGTERM and waits for that. It may be paused, or have ended already.
func (s *Server) Stop() error { return s.end(syscall.SIGTERM, syscall.SIGCONT) }

// Kill is like Stop, with SIGKILL.
func (s *Server) Kill() error { return s.end(syscall.SIGKILL) }

func (s *Server) end(signals ...os.Signal) error {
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
