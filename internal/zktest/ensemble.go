package zktest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
)

// An ensemble's tick is short, so that sessions end on time. Its servers are patient with each other,
// and small, so that several ensembles can share a busy machine.
const ensembleSettings = `tickTime=250
maxSessionTimeout=60000
initLimit=80
syncLimit=40
preAllocSize=1024
`

var ensembleJVM = []string{"-Xmx96m", "-XX:TieredStopAtLevel=1"}

// An Ensemble is servers that replicate one tree. Any of them may be killed, and Revive brings them back.
type Ensemble []*Server

// StartEnsemble runs servers on free ports of a loopback address, each with a folder in dir, and waits
// until all serve.
func StartEnsemble(dir, host string, size int) (Ensemble, error) {
	addrs, err := freeAddrs(host, 3*size)
	if err != nil {
		return nil, err
	}
	clients, peers, ballots := addrs[:size], addrs[size:2*size], addrs[2*size:]
	settings := ensembleSettings
	for i := range size {
		settings += fmt.Sprintf("server.%d=%s:%d\n", i+1, peers[i], ballots[i].Port)
	}
	e := make(Ensemble, size)
	for i := range e {
		id := strconv.Itoa(i + 1)
		if e[i], err = configure(filepath.Join(dir, id), clients[i], settings, ensembleJVM...); err != nil {
			return nil, err
		}
		if err := os.WriteFile(filepath.Join(e[i].DataDir(), "myid"), []byte(id), 0o600); err != nil {
			return nil, err
		}
	}
	if err := e.Revive(); err != nil {
		return nil, errors.Join(err, e.Kill())
	}
	return e, nil
}

// Revive starts the servers that are not running, and waits until all serve.
func (e Ensemble) Revive() error {
	for _, s := range e {
		if !s.running() {
			if err := s.spawn(); err != nil {
				return err
			}
		}
	}
	for _, s := range e {
		if err := s.awaitServing(); err != nil {
			return err
		}
	}
	return nil
}

// Kill kills every server.
func (e Ensemble) Kill() (err error) {
	for _, s := range e {
		err = errors.Join(err, s.Kill())
	}
	return err
}
