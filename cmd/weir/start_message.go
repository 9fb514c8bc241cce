package main

import (
	"cmp"
	"fmt"
	"net/netip"
	"os"
	"strings"

	"github.com/weir-mq/weir/broker"
	"github.com/weir-mq/weir/internal/config"
)

func startMessage(b *broker.Broker, settings *config.Broker) (message string) {
	for i, addr := range b.Addrs() {
		message += listeningMessage(addr, &settings.Listeners[i])
	}
	if clusterID, brokerID, clustered := b.Membership(); clustered {
		message += fmt.Sprintf("This is broker %d of cluster %s\n", brokerID, clusterID)
	}
	if addr := reachable(b.HTTPAddr()); settings.HTTPS != nil {
		message += "HTTP is on https://" + addr + "\n"
	} else if addr != "" {
		message += "HTTP is on http://" + addr + "\n"
	}
	return message + firstStepsMessage(b.Addr(), settings)
}

// reachable puts loopback in place of a wildcard, which a browser cannot open.
func reachable(addr string) string {
	if bound, err := netip.ParseAddrPort(addr); err == nil && bound.Addr().IsUnspecified() {
		return fmt.Sprint("127.0.0.1:", bound.Port())
	}
	return addr
}

// listeningMessage gives a listener's name and what it asks of clients, unless there is nothing to say.
func listeningMessage(addr string, l *config.Listener) string {
	var asks []string
	if l.TLS && l.ClientAuth == "required" {
		asks = append(asks, "mutual TLS")
	} else if l.TLS {
		asks = append(asks, "TLS")
	}
	if l.SASL {
		asks = append(asks, "a login")
	}
	if asks != nil || l.Name != config.Plaintext {
		addr += fmt.Sprintf(" (%s: %s)", l.Name, cmp.Or(strings.Join(asks, " and "), "plaintext"))
	}
	return "Weir is listening for Kafka clients on " + addr + "\n"
}

// firstStepsMessage shows how to use the first listener, which is at addr.
func firstStepsMessage(addr string, settings *config.Broker) (message string) {
	target, l, security := "greetings", &settings.Listeners[0], &settings.Security
	if addr != defaultBroker {
		target += " -b " + addr
	}
	if l.TLS {
		target += " --tls-ca FILE"
	}
	if l.TLS && l.ClientAuth == "required" {
		target += " --tls-cert FILE"
	}
	if l.SASL {
		target += " --user " + printable(cmp.Or(security.Superuser.Name, "NAME")) + " --password-file FILE"
	}
	if security.On && security.Superuser.Name == "" && len(security.SuperUsers) == 0 {
		message = "ACLs are on. If there is no administrator yet, start with WEIR_SUPERUSER=NAME:PASSWORD, or set super.users\n"
	} else if security.On {
		message = "ACLs are on: weir user and weir acl let others in\n"
	}
	// The name that ran this process also works when weir is not on the PATH.
	return message + fmt.Sprintf("Send a first record, and read it back:\n  echo hello | %[1]s produce %[2]s\n  %[1]s consume %[2]s -e\n",
		os.Args[0], target)
}
