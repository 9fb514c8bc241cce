//go:build e2e && linux

package chaos

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/weir-mq/weir/bench/launch"
)

const brokerPort = "9092"

var networks atomic.Int32

// A network gives each broker a namespace, with a link to the test's own. That routes between them,
// and so can drop packets without telling their sender.
type network struct {
	number int32 // sets its addresses and links apart from those of other trials
	dir    string
	rules  [][]string
	undo   [][]string
}

func newNetwork(dir string) *network { return &network{number: networks.Add(1)%250 + 1, dir: dir} }

// loopback is an address whose ports no other trial takes while their owner is down.
func (n *network) loopback() string { return fmt.Sprintf("127.0.%d.1", n.number) }

// gateway is the test's address in the eyes of a broker, and host the broker's.
func (n *network) gateway(id int32) string { return fmt.Sprintf("10.%d.%d.1", n.number, id) }
func (n *network) host(id int32) string    { return fmt.Sprintf("10.%d.%d.2", n.number, id) }

// attach makes a broker's namespace, and has the broker start there.
func (n *network) attach(b *launch.Broker) error {
	file, link := filepath.Join(n.dir, fmt.Sprint("net", b.ID)), fmt.Sprintf("veth%d-%d", n.number, b.ID)
	if err := errors.Join(os.WriteFile(file, nil, 0o600), os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0)); err != nil {
		return err
	}
	enter := []string{"nsenter", "--net=" + file}
	inside := func(args string) []string { return slices.Concat(enter, strings.Fields(args)) }
	n.undo = append(n.undo, []string{"ip", "link", "delete", link}, []string{"umount", file})
	for _, argv := range [][]string{
		{"unshare", "--net=" + file, "true"},
		{"ip", "link", "add", link, "up", "type", "veth", "peer", "name", "eth0", "netns", file},
		{"ip", "address", "add", n.gateway(b.ID) + "/24", "dev", link},
		inside("ip address add " + n.host(b.ID) + "/24 dev eth0"),
		inside("ip link set eth0 up"),
		inside("ip link set lo up"),
		inside("ip route add default via " + n.gateway(b.ID)),
	} {
		if err := run(argv[0], argv[1:]...); err != nil {
			return err
		}
	}
	b.Addr = n.host(b.ID) + ":" + brokerPort
	b.Argv = slices.Concat(enter, b.Argv, []string{"--listen", b.Addr, "--insecure"})
	return nil
}

// drop loses the packets from one broker to another until heal. More selectors, as ip-rule has them, narrow that.
func (n *network) drop(from, to int32, selectors ...string) error {
	rule := slices.Concat([]string{"from", n.host(from), "to", n.host(to)}, selectors, []string{"blackhole"})
	n.rules = append(n.rules, rule)
	return run("ip", append([]string{"rule", "add"}, rule...)...)
}

func (n *network) heal() (err error) {
	for _, rule := range slices.Backward(n.rules) {
		err = errors.Join(err, run("ip", append([]string{"rule", "delete"}, rule...)...))
	}
	n.rules = nil
	return err
}

func (n *network) close() error {
	err := n.heal()
	for _, argv := range n.undo {
		err = errors.Join(err, run(argv[0], argv[1:]...))
	}
	return err
}
