package main

import (
	"context"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weir-mq/weir/coord/plan"
)

func TestInfoHealthAndDescribeShowADeadBroker(t *testing.T) {
	r := newClusterRig(t, 3)
	r.want("topic create safe -p 3")
	r.want("topic create lone -p 3 -r 1")
	r.want("cluster info", "Controller 1 Partitions 6", "3 "+r.brokers[2].Addr()+" - live 4 2")
	r.want("cluster health --json", `{"healthy":true,"offline_brokers":[],"offline_partitions":[],"under_replicated_partitions":[]}`)

	r.check(r.brokers[2].Close())
	r.want("cluster info", "- offline 4 0")
	r.want("cluster health", "Offline brokers 3", "-1 3 - ", "error: the cluster is not healthy: 1 brokers offline, 1 partitions offline, 3 under-replicated")
	r.want("cluster health --json", `"healthy":false`, `"leader":-1,"replicas":[3],"isr":[]`, "error:")
	r.want("topic describe lone", "ISR OFFLINE START END", "-1 3 - 3 -1 -1", "1 1 1 - 0 0")
	r.want("topic describe safe --json", `"offline":[3],"start":0`)
	r.want("cluster decommission 3", "error: partition lone-", "cannot move")
}

func TestRebalanceGivesANewBrokerItsShare(t *testing.T) {
	r := newClusterRig(t, 3)
	r.want("topic create t -p 12")
	r.run(strings.Repeat("a record\n", 100), "produce", "t")
	r.check(r.add())

	r.want("cluster rebalance --dry-run --throttle 5", "Replicas to copy: 9.", "nothing has changed")
	r.want("cluster rebalance --dry-run --json", `{"dry_run":true,"copies":9,"moves":[{"topic":"t","partition":`)
	r.wantIn(r.holdings(), "1:12/4 2:12/4 3:12/4 4:0/0")

	r.want("cluster rebalance --throttle 100MB", "The cluster is balanced.")
	r.wantIn(r.holdings(), "1:9/3 2:9/3 3:9/3 4:9/3")
	r.wantThrottle("")
	r.wantRecords("t", 100)
	r.want("cluster rebalance", "There is nothing to move.")
}

func TestDecommissionALiveAndADeadBroker(t *testing.T) {
	r := newClusterRig(t, 4)
	r.want("topic create t -p 4 -r 2")
	r.run(strings.Repeat("a record\n", 100), "produce", "t")
	r.want("cluster decommission 9", "error: the cluster has no broker 9")
	r.want("cluster decommission one", `error: "one" is not a broker's id`)
	r.want("cluster decommission 1 --dry-run", "Replicas to copy: 2.")
	r.wantIn(r.holdings(), "1:2/1")

	r.want("cluster decommission 1", "error: this would take broker 1 out of the cluster for good: give --yes")
	r.wantIn(r.holdings(), "1:2/1")
	r.want("cluster decommission 1 --yes", "Broker 1 holds no replicas.")
	r.want("cluster rebalance")
	r.want("cluster info", "live, decommissioned 0 0")
	r.check(r.brokers[0].Close()) // the controller

	r.check(r.brokers[3].Close())
	r.await("cluster info", r.brokers[3].Addr()+" - offline")
	r.want("cluster decommission 4 --yes", "Broker 4 holds no replicas.")
	r.await("cluster health", "Healthy true")
	r.wantIn(r.holdings(), "2:4/", "3:4/")
	r.wantRecords("t", 100)
	r.want("cluster decommission 3", "error: topic t has 2 replicas")
}

func TestSetReplication(t *testing.T) {
	r := newClusterRig(t, 2)
	r.want("topic create chosen -p 3 -r 1")
	r.want("topic create default")
	r.run(strings.Repeat("a record\n", 100), "produce", "chosen")
	r.check(r.add())
	r.await("topic list", "chosen 3 1 default 1 3")

	r.want("topic set-replication chosen 3 --dry-run", "Replicas to copy: 6.")
	r.want("topic list", "chosen 3 1")
	r.want("topic set-replication chosen 3", "The replication factor of chosen is 3.")
	r.want("topic list", "chosen 3 3")
	r.want("topic set-replication chosen 2", "error: this would delete replicas of topic chosen, leaving 2")
	r.want("topic list", "chosen 3 3")
	r.want("topic set-replication chosen 2 --yes --json", `"copies":0`)
	r.want("topic list", "chosen 3 2")
	r.wantRecords("chosen", 100)

	r.want("topic set-replication chosen 4", "error: 4 replicas need as many brokers")
	r.want("topic set-replication chosen 0", "error: the number of replicas must be from 1")
	r.want("topic set-replication missing 2", `error: topic "missing" does not exist`)
}

// startSlowMove runs a command whose move its throttle keeps from ending.
func (r *clusterRig) startSlowMove(ctx context.Context) <-chan string {
	r.want("topic create t -r 1")
	r.run(strings.Repeat(strings.Repeat("x", 900_000)+"\n", 6), "produce", "t")
	out := make(chan string, 1)
	go func() { out <- r.try(ctx, "topic set-replication t 2 --throttle 1") }()
	r.await("cluster info", "MOVING ADDING REMOVING t-0")
	r.wantThrottle("1")
	return out
}

func TestAnInterruptedCommandRestoresTheThrottle(t *testing.T) {
	r := newClusterRig(t, 2)
	r.check(alterCluster(kadm.AlterConfig{Name: throttleSetting, Value: new("77777777")})(t.Context(), r.client))
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	out := r.startSlowMove(ctx)
	r.want("cluster health", "Healthy true")
	interrupt()
	r.wantIn(<-out, "error:")
	r.wantThrottle("77777777")
	r.want("topic set-replication t 2 --dry-run", "There is nothing to move.")
}

func TestACancelledMoveFailsItsCommand(t *testing.T) {
	r := newClusterRig(t, 2)
	out := r.startSlowMove(t.Context())
	r.check(reassign([]plan.Move{{Topic: "t"}})(t.Context(), r.client))
	r.wantIn(<-out, "error: t-0 has ended up on", "cancelled")
	r.wantThrottle("")
}
