package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/certs"
)

// Plaintext is the name, and the protocol, of a listener that is given as a bare address.
const Plaintext = "PLAINTEXT"

// listenerPrefix, a listener's name and a dot make a setting that listener's alone.
const listenerPrefix = "listener.name."

var (
	protocols    = []string{Plaintext, "SSL", "SASL_PLAINTEXT", "SASL_SSL"}
	listenerName = regexp.MustCompile(`^[A-Z0-9_-]+$`)
)

// A Listener is a port for Kafka clients, and how they have to connect to it.
type Listener struct {
	Name      string
	Address   string // HOST:PORT
	Advertise string // HOST:PORT; see Advertised
	TLS, SASL bool

	Files                        certs.Files
	ClientAuth                   string // none, requested or required
	MinTLSVersion, MaxTLSVersion uint16
	PrincipalRules               PrincipalRules

	Mechanisms  []string
	ReauthAfter time.Duration // 0: never
}

// Authenticates says that no client is served without proving who it is.
func (l *Listener) Authenticates() bool { return l.SASL || l.TLS && l.ClientAuth == "required" }

// Advertised returns the address to give to clients once the listener is bound
// to boundPort. It is never a wildcard, and its port is never 0.
func (l *Listener) Advertised(boundPort int) (host string, port int32) {
	host, given, _ := split(l.Advertise)
	if assign(&port, given); port == 0 {
		port = int32(boundPort)
	}
	return host, port
}

// listenerList is the rule for listeners. The canonical form is Kafka's, as tools that read it expect.
// With bare, a lone address is left without a name.
func listenerList(bare bool, check func(address string) error) rule {
	const allows = "HOST:PORT, or a list of NAME://HOST:PORT"
	return rule{kmsg.ConfigTypeList, allows, func(value string) (string, error) {
		items, seen := SplitList(value), map[string]bool{}
		for i, item := range items {
			name, address := cutName(item, Plaintext)
			if !listenerName.MatchString(name) || !isHostPort(address) {
				return "", errors.New("must be " + allows)
			}
			if seen[name] {
				return "", fmt.Errorf("two listeners are named %s", name)
			}
			if seen[name] = true; item != address || !bare || len(items) > 1 {
				items[i] = name + "://" + address
			}
			if err := check(address); err != nil {
				return "", err
			}
		}
		if len(items) == 0 && !bare {
			return "", errors.New("must be " + allows)
		}
		return strings.Join(items, ","), nil
	}}
}

var (
	boundListeners      = listenerList(false, func(string) error { return nil })
	advertisedListeners = listenerList(true, func(address string) error {
		if isWildcard(address) {
			return errors.New("clients cannot connect to a wildcard address: give a name or address that they can reach")
		}
		return nil
	})
	protocolMap = listOf("a list of NAME:PROTOCOL, of the protocols "+strings.Join(protocols, ", "), `(?i)[A-Z0-9_-]+:(`+strings.Join(protocols, "|")+`)`)
)

func cutName(item, unnamed string) (name, address string) {
	if name, address, named := strings.Cut(item, "://"); named {
		return strings.ToUpper(name), address
	}
	return unnamed, item
}

// cutListener takes apart the name of a setting that is one listener's alone.
func cutListener(name string) (listener string, k key, ok bool) {
	rest, prefixed := strings.CutPrefix(name, listenerPrefix)
	listener, rest, _ = strings.Cut(rest, ".")
	k, known := brokerKeys[rest]
	return strings.ToUpper(listener), k, prefixed && known && k.setting.listener != nil
}

// listenerSettings are the broker's, with a listener's own in their place.
func (b *Broker) listenerSettings(name string) (l Listener) {
	own := Values{}
	for _, given := range sortedNames(b.static) { // of two spellings, Kafka's lower case wins
		if owner, k, ok := cutListener(given); ok && owner == name {
			own[k.name] = b.static[given]
		}
	}
	for _, s := range table {
		if _, isOwn := own[s.name]; isOwn {
			assign(s.listener(&l), layers{static: own}.value(s))
		} else if s.listener != nil {
			assign(s.listener(&l), layers{static: b.static}.value(s))
		}
	}
	l.Name = name
	return l
}

// settleListeners makes the listeners out of the settings that describe them.
func (b *Broker) settleListeners() error {
	for _, item := range SplitList(b.listeners) {
		name, address := cutName(item, Plaintext)
		l := b.listenerSettings(name)
		l.Address = address
		if err := b.settleListener(&l); err != nil {
			return err
		}
		b.Listeners = append(b.Listeners, l)
	}
	for _, item := range SplitList(b.advertised) {
		name, address := cutName(item, b.Listeners[0].Name)
		l, err := b.listenerNamed(name, "advertised.listeners")
		if err != nil {
			return err
		}
		l.Advertise = address
	}
	for _, given := range sortedNames(b.static) {
		if owner, _, ok := cutListener(given); ok {
			if _, err := b.listenerNamed(owner, given); err != nil {
				return err
			}
		}
	}
	var err error
	b.PeerListener, err = b.listenerNamed(cmp.Or(strings.ToUpper(b.peerListener), b.Listeners[0].Name), "inter.broker.listener.name")
	return err
}

func (b *Broker) listenerNamed(name, by string) (*Listener, error) {
	i := slices.IndexFunc(b.Listeners, func(l Listener) bool { return l.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("%s names the listener %s, which is not among listeners (%s)", by, name, b.listeners)
	}
	return &b.Listeners[i], nil
}

// settleListener also keeps the broker closed to other hosts, unless it was told otherwise.
func (b *Broker) settleListener(l *Listener) error {
	protocol := l.Name
	for _, pair := range SplitList(strings.ToUpper(b.protocolMap)) {
		if mapped, ok := strings.CutPrefix(pair, l.Name+":"); ok {
			protocol = mapped
		}
	}
	l.TLS, l.SASL = strings.HasSuffix(protocol, "SSL"), strings.HasPrefix(protocol, "SASL")
	switch {
	case !slices.Contains(protocols, protocol):
		return fmt.Errorf("the listener %s has no protocol: name it after one of %s, or add it to listener.security.protocol.map", l.Name, strings.Join(protocols, ", "))
	case l.TLS && l.Files.Certificate == "":
		return fmt.Errorf("the listener %s needs a certificate: give its PEM file with --tls-cert, and its key's with --tls-key", l.Name)
	case l.SASL && len(l.Mechanisms) == 0:
		return fmt.Errorf("the listener %s needs at least one of sasl.enabled.mechanisms", l.Name)
	case !IsLoopback(l.Address) && !l.Authenticates() && !b.Insecure:
		return errExposed(l.Address)
	}
	if l.Advertise = l.Address; isWildcard(l.Address) {
		host, err := os.Hostname()
		if err != nil {
			return fmt.Errorf("no host name to advertise (%w): give one with --advertise", err)
		}
		_, port, _ := split(l.Address)
		l.Advertise = net.JoinHostPort(host, port)
	}
	return nil
}

func errExposed(address string) error {
	return fmt.Errorf("other hosts could reach %s with no authentication: listen on 127.0.0.1, or with SASL_SSL, or allow it with --insecure", address)
}
