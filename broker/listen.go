package broker

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"

	"github.com/weir-mq/weir/broker/httpapi"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/netpoll"
)

// listenForClients binds the listeners, and returns what the cluster is to know of them.
func (b *Broker) listenForClients() (listeners []netpoll.Listener, presence meta.Presence, err error) {
	if err := b.settings.CheckSecurityInUse(); err != nil {
		return nil, presence, err
	}
	var named []string
	for i := range b.settings.Listeners {
		settings := &b.settings.Listeners[i]
		l := netpoll.Listener{Open: func(c *netpoll.Conn) netpoll.Session { return b.openSession(c, settings) }}
		if l.Listener, err = b.listen(settings.Address, "--listen", b.socketOptions()); err == nil && settings.TLS {
			l.TLS, err = b.serverTLS(settings)
		}
		if err != nil {
			return nil, presence, err
		}
		here := meta.Presence{TLS: settings.TLS, Proof: b.wantsProof()}
		if here.Host, here.Port = settings.Advertised(l.Addr().(*net.TCPAddr).Port); settings == b.settings.PeerListener {
			presence = here
		}
		listeners, b.addrs, named = append(listeners, l), append(b.addrs, here.Addr()), append(named, settings.Name+"://"+here.Addr())
	}
	if len(named) > 1 || b.settings.Listeners[0].Name != config.Plaintext {
		presence.Listeners = strings.Join(named, ",")
	}
	return listeners, presence, nil
}

// listen binds an address until the broker closes. flag is the one that sets it.
func (b *Broker) listen(address, flag string, options netpoll.SocketOptions) (net.Listener, error) {
	listener, err := (&net.ListenConfig{Control: options.Control}).Listen(b.ctx, "tcp", address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("%s is already in use: stop what listens there, or choose another address with %s", address, flag)
	case errors.Is(err, netpoll.ErrCongestionControl):
		return nil, fmt.Errorf("%w: choose another with --congestion-control", err)
	case err != nil:
		return nil, fmt.Errorf("cannot listen on %s (%w): choose another address with %s", address, err, flag)
	}
	b.onClose(func() error {
		_ = listener.Close() // its server has closed it, if one was started
		return nil
	})
	return listener, nil
}

func (b *Broker) socketOptions() netpoll.SocketOptions {
	s := b.settings
	return netpoll.SocketOptions{
		SendBufferBytes: s.SendBufferBytes, ReceiveBufferBytes: s.ReceiveBufferBytes, CongestionControl: s.CongestionControl, Logger: b.log,
	}
}

// shareDescriptors divides the process's descriptors between files and connections, so that
// no number of clients can leave the logs without one.
func shareDescriptors(settings *config.Broker) error {
	limit, err := config.Descriptors()
	if err != nil {
		return err
	}
	storage := &settings.Storage
	if storage.MaxOpenFiles == 0 {
		storage.MaxOpenFiles = limit / 2
	}
	// The reserve is for listeners, pollers, the journal, and what each sync opens briefly.
	storage.SyncWorkers = max(min(storage.SyncWorkers, limit/32), 1)
	reserve := 14 + 2*len(settings.Listeners) + 2*settings.NetworkThreads + 3*storage.SyncWorkers
	if settings.HTTP != "" {
		reserve += httpapi.MaxConnections
	}
	left := limit - storage.MaxOpenFiles - reserve
	if left < 1 {
		return fmt.Errorf("the limit of %d open files leaves none for clients: raise it with ulimit -n", limit)
	}
	settings.MaxConnections = min(settings.MaxConnections, left)
	return nil
}
