package config

import (
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	plaintext = Plaintext + "://"
	https     = "https://"
	off       = "off"
)

var httpListener = newRule(kmsg.ConfigTypeString, "HOST:PORT, https://HOST:PORT or off", func(value string) (string, bool) {
	value = strings.TrimPrefix(value, "http://")
	return value, value == off || isHostPort(strings.TrimPrefix(value, https))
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

// IsLoopback trusts no name but localhost: what others resolve to can change.
func IsLoopback(address string) bool {
	host, _, ip := split(address)
	return strings.EqualFold(host, "localhost") || ip.IsLoopback()
}

// settleHTTP turns the HTTP listener into HOST:PORT, or nothing.
func (b *Broker) settleHTTP() {
	if address, secure := strings.CutPrefix(b.HTTP, https); secure {
		b.HTTP, b.HTTPS = address, new(b.listenerSettings(""))
	} else if b.HTTP == off {
		b.HTTP = ""
	}
}
