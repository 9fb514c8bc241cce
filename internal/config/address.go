package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	plaintext = "PLAINTEXT://"
	off       = "off"
)

// listener is the rule for a Kafka listener. Its canonical form is Kafka's, as
// tools that read the setting expect it.
var listener = rule{kmsg.ConfigTypeList, "HOST:PORT or PLAINTEXT://HOST:PORT", func(value string) (string, error) {
	if strings.Contains(value, ",") {
		return "", errors.New("a broker has one listener: give only the one for clients")
	}
	if scheme, address, ok := strings.Cut(value, "://"); ok {
		if !strings.EqualFold(scheme+"://", plaintext) {
			return "", errors.New("only PLAINTEXT listeners are served")
		}
		value = address
	}
	if !isHostPort(value) {
		return "", errors.New("must be HOST:PORT or PLAINTEXT://HOST:PORT")
	}
	return plaintext + value, nil
}}

var advertisedListener = rule{listener.kind, listener.allows, func(value string) (string, error) {
	if value == "" {
		return "", nil
	}
	value, err := listener.check(value)
	if err == nil && isWildcard(strings.TrimPrefix(value, plaintext)) {
		return "", errors.New("clients cannot connect to a wildcard address: give a name or address that they can reach")
	}
	return value, err
}}

var httpListener = newRule(kmsg.ConfigTypeString, "HOST:PORT or off", func(value string) (string, bool) {
	return value, value == off || isHostPort(value)
})

func isHostPort(address string) bool {
	host, port, err := net.SplitHostPort(address)
	if err != nil || strings.ContainsFunc(host, func(r rune) bool { return r <= ' ' || r == '/' }) {
		return false
	}
	_, err = strconv.ParseUint(port, 10, 16)
	return err == nil
}

// split takes apart an address that has passed isHostPort. The IP is the zero
// value when the host is a name.
func split(address string) (host, port string, ip netip.Addr) {
	host, port, _ = net.SplitHostPort(address)
	ip, _ = netip.ParseAddr(host)
	return host, port, ip.Unmap()
}

func isWildcard(address string) bool {
	host, _, ip := split(address)
	return host == "" || ip.IsUnspecified()
}

// isLoopback trusts no name but localhost: what others resolve to can change.
func isLoopback(address string) bool {
	host, _, ip := split(address)
	return strings.EqualFold(host, "localhost") || ip.IsLoopback()
}

// settleAddresses turns the address fields into HOST:PORT and keeps the broker
// closed to other hosts unless it was told otherwise.
func (b *Broker) settleAddresses() error {
	b.Listen = strings.TrimPrefix(b.Listen, plaintext)
	b.Advertise = strings.TrimPrefix(b.Advertise, plaintext)
	if b.HTTP == off {
		b.HTTP = ""
	}
	for _, address := range []string{b.Listen, b.HTTP} {
		if address != "" && !isLoopback(address) && !b.Insecure {
			return fmt.Errorf("other hosts could reach %s with no authentication: listen on 127.0.0.1, or allow it with --insecure", address)
		}
	}
	if b.Advertise == "" && isWildcard(b.Listen) {
		host, err := os.Hostname()
		if err != nil {
			return fmt.Errorf("no host name to advertise (%w): give one with --advertise", err)
		}
		_, port, _ := split(b.Listen)
		b.Advertise = net.JoinHostPort(host, port)
	}
	return nil
}

// Advertised returns the address to give to clients once the listener is bound
// to boundPort. It is never a wildcard, and its port is never 0.
func (b *Broker) Advertised(boundPort int) (host string, port int32) {
	address := b.Advertise
	if address == "" {
		address = b.Listen
	}
	host, given, _ := split(address)
	if assign(&port, given); port == 0 {
		port = int32(boundPort)
	}
	return host, port
}
