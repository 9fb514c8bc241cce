package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/coord/plan"
	"github.com/weir-mq/weir/internal/config"
)

// A clusterRig runs commands in this process, against a cluster of its own. They are pointed at
// broker 2, which is not the controller.
type clusterRig struct {
	*rig
	*devCluster
	client *kgo.Client
}

func newClusterRig(t *testing.T, brokers int) *clusterRig {
	settings := config.Values{"log.journal.bytes": "1048576", "auto.leader.rebalance.enable": "false"}
	c, err := startDevCluster(t.TempDir(), "127.0.0.1:0", brokers, settings, t.Output())
	r := &clusterRig{rig: &rig{t: t}, devCluster: c}
	r.check(err)
	t.Cleanup(func() { r.check(c.close()) })
	r.addr = c.brokers[1].Addr()
	r.client, err = kgo.NewClient(kgo.SeedBrokers(r.addr))
	r.check(err)
	t.Cleanup(r.client.Close)
	return r
}

// try runs a command line, and returns all that it prints, and its error.
func (r *clusterRig) try(ctx context.Context, line string) string {
	var out bytes.Buffer
	cmd := rootCommand()
	cmd.SetOut(&out)
	cmd.SetErr(&out)
	cmd.SetArgs(append(strings.Fields(line), "-b", r.addr))
	if err := cmd.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(&out, "error:", err)
	}
	return strings.Join(strings.Fields(out.String()), " ")
}

// want runs a command line, which must print all the pieces and fail only if one is the error.
func (r *clusterRig) want(line string, pieces ...string) {
	r.t.Helper()
	r.wantIn(r.try(r.t.Context(), line), pieces...)
}

func (r *clusterRig) wantIn(out string, pieces ...string) {
	r.t.Helper()
	if strings.Contains(out, "error:") != strings.Contains(strings.Join(pieces, " "), "error:") ||
		slices.ContainsFunc(pieces, func(piece string) bool { return !strings.Contains(out, piece) }) {
		r.t.Fatalf("got %q, want %q", out, pieces)
	}
}

// await runs a command line until it prints the piece.
func (r *clusterRig) await(line, piece string) {
	r.t.Helper()
	poll, giveUp := time.Tick(10*time.Millisecond), time.After(time.Minute)
	for out := ""; !strings.Contains(out, piece); out = r.try(r.t.Context(), line) {
		select {
		case <-poll:
		case <-giveUp:
			r.t.Fatalf("%s still prints %q, not %q", line, out, piece)
		}
	}
}

// holdings returns each broker's count of replicas and of leaders.
func (r *clusterRig) holdings() string {
	r.t.Helper()
	var s clusterState
	r.check(json.Unmarshal([]byte(r.run("", "cluster", "info", "--json")), &s))
	var counts []string
	for _, b := range s.Brokers {
		counts = append(counts, fmt.Sprintf("%d:%d/%d", b.ID, b.Replicas, b.Leaders))
	}
	return strings.Join(counts, " ")
}

func (r *clusterRig) wantThrottle(want string) {
	r.t.Helper()
	described, err := kadm.NewClient(r.client).DescribeBrokerConfigs(r.t.Context())
	r.check(err)
	got := ""
	for _, setting := range described[0].Configs {
		got += setting.Key + "=" + setting.MaybeValue()
	}
	if got = strings.TrimPrefix(got, throttleSetting+"="); got != want {
		r.t.Fatalf("the cluster's throttle is %q, want %q", got, want)
	}
}

func (r *clusterRig) wantRecords(topic string, want int) {
	r.t.Helper()
	if got := strings.Count(r.run("", "consume", topic, "-n", fmt.Sprint(want)), "\n"); got != want {
		r.t.Fatalf("%s has %d records, want %d", topic, got, want)
	}
}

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

func TestTheStartMessageNamesTheCluster(t *testing.T) {
	r := newClusterRig(t, 2)
	var s clusterState
	r.check(json.Unmarshal([]byte(r.run("", "cluster", "info", "--json")), &s))
	r.wantIn(startMessage(r.brokers[1], r.parsed), "This is broker 2 of cluster "+s.ID+"\n")
}

func TestTheDevClustersStartMessageAsJSON(t *testing.T) {
	r := newClusterRig(t, 2)
	r.wantIn(r.startMessage(true), fmt.Sprintf(`{"brokers":[%q,%q],"cluster_id":"`, r.brokers[0].Addr(), r.addr))
}

func TestDevClusterFollowsTheLoggingSettings(t *testing.T) {
	c, err := startDevCluster(t.TempDir(), "127.0.0.1:0", 1, config.Values{"logging.level": "error"}, t.Output())
	if err != nil {
		t.Fatal(err)
	}
	if warns, err := c.log.Enabled(t.Context(), slog.LevelWarn), c.close(); warns || err != nil {
		t.Errorf("warnings are logged: %v; closing gave %v", warns, err)
	}
}
