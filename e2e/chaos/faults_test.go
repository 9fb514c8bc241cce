//go:build e2e && linux

package chaos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/internal/zktest"
)

// A fault lasts until the cluster is healed.
type fault struct {
	name   string
	root   bool // it needs root
	opens  bool // it needs a settled cluster, and so comes first in its round
	inject func(blow) error
}

// A blow is one use of a fault. Its brokers are in a random order: victim, peer, third.
type blow struct {
	*cluster
	ctx                 context.Context
	random              *rand.Rand
	victim, peer, third *launch.Broker
}

var (
	killAll     = fault{name: "kill -9 of all brokers", inject: func(b blow) error { b.kill(b.Brokers...); return nil }}
	powerCutAll = fault{name: "power cut of all brokers", root: true, inject: func(b blow) error { return b.cutPower(b.Brokers...) }}
	cutOff      = fault{name: "victim is cut off from its peers", root: true, inject: func(b blow) error {
		return errors.Join(b.sever(b.peer), b.sever(b.third))
	}}
	marooned = fault{name: "victim is cut off from all but its clients", root: true, inject: func(b blow) error {
		return errors.Join(cutOff.inject(b), onProxies((*zktest.Proxy).Stall)(b))
	}}
)

// faults may be combined in any way without excusing a loss: every record is committed on two
// brokers at least, and one is wiped only when all have caught up.
var faults = []fault{
	{name: "kill -9 of victim", inject: func(b blow) error { b.kill(b.victim); return nil }},
	killAll,
	{name: "SIGTERM to victim", opens: true, inject: func(b blow) error { return b.stop(b.victim) }},
	{name: "SIGSTOP to victim", inject: func(b blow) error {
		if !b.victim.Running() {
			return nil
		}
		return b.victim.Freeze()
	}},
	{name: "victim's folder is wiped", opens: true, inject: func(b blow) error { return b.wipe(b.victim) }},
	{name: "power cut of victim", root: true, inject: func(b blow) error {
		// A machine without power closes no connection.
		return errors.Join(marooned.inject(b), b.cutPower(b.victim))
	}},
	powerCutAll,

	cutOff,
	marooned,
	{name: "victim and peer lose each other", root: true, inject: func(b blow) error { return b.sever(b.peer) }},
	{name: "victim's packets to its peers are lost", root: true, inject: func(b blow) error {
		return errors.Join(b.network.drop(b.victim.ID, b.peer.ID), b.network.drop(b.victim.ID, b.third.ID))
	}},
	{name: "victim cannot call peer, which can call it", root: true, inject: func(b blow) error {
		return b.network.drop(b.victim.ID, b.peer.ID, "dport", brokerPort)
	}},

	{name: "victim is cut off from ZooKeeper", inject: onProxies((*zktest.Proxy).Stall)},
	{name: "ZooKeeper does not hear victim", inject: onProxies((*zktest.Proxy).StallRequests)},
	{name: "victim does not hear ZooKeeper", inject: onProxies((*zktest.Proxy).StallReplies)},
	{name: "victim loses ZooKeeper's next answer", inject: onProxies((*zktest.Proxy).DropReply)},
	{name: "victim's session expires", opens: true, inject: expireSession},
	{name: "kill -9 of one ZooKeeper", inject: func(b blow) error { return b.keepers[b.random.IntN(len(b.keepers))].Kill() }},
	{name: "kill -9 of all ZooKeepers", inject: func(b blow) error { return b.keepers.Kill() }},

	{name: "reassignment from victim to third", opens: true, inject: startMoves},
}

func (b blow) sever(other *launch.Broker) error {
	return errors.Join(b.network.drop(b.victim.ID, other.ID), b.network.drop(other.ID, b.victim.ID))
}

func onProxies(do func(*zktest.Proxy)) func(blow) error {
	return func(b blow) error {
		for _, proxy := range b.proxies[b.victim.ID] {
			do(proxy)
		}
		return nil
	}
}

// expireSession keeps a broker from ZooKeeper until its node there has gone.
func expireSession(b blow) error {
	conn, _, err := zk.Connect([]string{b.keepers[0].Addr()}, 10*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
	if err != nil {
		return err
	}
	defer conn.Close()
	for _, proxy := range b.proxies[b.victim.ID] {
		proxy.Refuse()
	}
	return await(b.ctx, "the session has expired", func(context.Context) error {
		present, _, err := conn.Exists(fmt.Sprint(chroot, "/brokers/ids/", b.victim.ID))
		if present {
			return errors.New("the broker's node is still there")
		}
		return err
	})
}

// startMoves leaves half of the partitions on their way to a broker that lacks them. With three
// brokers, that takes dropping a replica first. The next settling brings them back to three.
func startMoves(b blow) error {
	b.shuffled = true
	seed := b.random.Uint64()
	move := func(target ...int32) error {
		return await(b.ctx, "the moves are accepted", func(ctx context.Context) error {
			sameHalf := rand.New(rand.NewPCG(seed, 0))
			return b.reassign(ctx, func([]int32) []int32 {
				if sameHalf.IntN(2) == 0 {
					return nil
				}
				return target
			})
		})
	}
	if err := move(b.victim.ID, b.peer.ID); err != nil {
		return err
	}
	if err := await(b.ctx, "the replicas are dropped", b.checkStill); err != nil {
		return err
	}
	return move(b.third.ID, b.peer.ID)
}
