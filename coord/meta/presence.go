package meta

import (
	"context"
	"net"
	"strconv"
	"strings"

	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/peer"
)

// PresencePath holds an ephemeral node for each running broker, named by its id.
const PresencePath = "/brokers/ids"

// Presence is what a running broker says of itself.
type Presence struct {
	// Host and Port are where the other brokers reach it.
	Host     string `json:"host"`
	Port     int32  `json:"port"`
	FolderID string `json:"folder_id"`
	// Run tells this start of the broker from every other.
	Run string `json:"run"`

	// TLS and Proof say what it asks of the other brokers.
	TLS   bool `json:"tls,omitempty"`
	Proof bool `json:"proof,omitempty"`
	// Listeners is a list of NAME://HOST:PORT. It is empty for a lone PLAINTEXT one at Host and Port.
	Listeners string `json:"listeners,omitempty"`
}

// Addr returns where the broker listens.
func (p Presence) Addr() string { return net.JoinHostPort(p.Host, strconv.Itoa(int(p.Port))) }

// Endpoint returns how a broker with the given keys connects to this one.
func (p Presence) Endpoint(keys *peer.Keys) peer.Endpoint {
	return peer.Endpoint{Addr: p.Addr(), TLS: p.TLS, Proof: p.Proof, Keys: keys}
}

// Listener returns where clients of the named listener reach the broker, and false if it has none.
func (p Presence) Listener(name string) (host string, port int32, ok bool) {
	if p.Listeners == "" {
		return p.Host, p.Port, name == config.Plaintext
	}
	for item := range strings.SplitSeq(p.Listeners, ",") {
		if address, ok := strings.CutPrefix(item, name+"://"); ok {
			host, digits, _ := net.SplitHostPort(address)
			port, err := strconv.ParseUint(digits, 10, 16)
			return host, int32(port), err == nil
		}
	}
	return "", 0, false
}

type presenceNode struct {
	header
	Presence
}

func presencePath(id int32) string { return PresencePath + "/" + strconv.Itoa(int(id)) }

// ReadPresences returns the brokers that have a session, by id.
func ReadPresences(ctx context.Context, store Store) (map[int32]Presence, error) {
	paths, err := childPaths(ctx, store, PresencePath)
	if err != nil {
		return nil, err
	}
	present := map[int32]Presence{}
	return present, readEach(ctx, store, paths, func(path string, node Node) error {
		return readEntry(present, path, node, parseBrokerID, func(id int32, doc *presenceNode) { present[id] = doc.Presence })
	})
}

// Announce makes a broker present for as long as the store's session lasts. With replace, it takes
// the place of the node that is there; without, it returns ErrNodeExists if there is one.
func Announce(ctx context.Context, store Store, id int32, p Presence, replace bool) error {
	create := Op{Kind: OpCreateEphemeral, Path: presencePath(id), Data: encode(presenceNode{current, p})}
	if replace {
		return store.Commit(ctx, deleteOp(create.Path), create)
	}
	return store.Commit(ctx, create)
}
