package launch

import (
	"net"
	"slices"
	"sync"
)

// AddListener gives a broker that has not started a second listener, named after its protocol, and
// settings as key=value. Addr stays a plaintext listener, so under ACLs User:ANONYMOUS must be let in.
func (b *Broker) AddListener(protocol string, settings ...string) (addr string, err error) {
	if addr, err = FreeAddr(); err != nil {
		return "", err
	}
	b.listeners += "," + protocol + "://" + addr
	if b.isKafka {
		b.Argv = append(b.Argv, "--override", "listeners="+b.listeners,
			"--override", "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,"+protocol+":"+protocol)
	} else {
		b.Argv = append(b.Argv, "--listen", b.listeners)
	}
	b.Set(settings...)
	return addr, nil
}

// recent has the addresses that FreeAddr gave last, which their brokers may not have bound yet.
var recent struct {
	sync.Mutex
	addrs [64]string
	count int
}

// FreeAddr returns a loopback address that nothing listens on.
func FreeAddr() (string, error) {
	recent.Lock()
	defer recent.Unlock()
	for {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return "", err
		}
		addr := l.Addr().String()
		if err := l.Close(); err != nil {
			return "", err
		}
		if !slices.Contains(recent.addrs[:], addr) {
			recent.addrs[recent.count%len(recent.addrs)] = addr
			recent.count++
			return addr, nil
		}
	}
}
