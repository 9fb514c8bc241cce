package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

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

func (r *clusterRig) info() (s clusterState) {
	r.t.Helper()
	r.check(json.Unmarshal([]byte(r.run("", "cluster", "info", "--json")), &s))
	return s
}

// holdings returns each broker's count of replicas and of leaders.
func (r *clusterRig) holdings() string {
	r.t.Helper()
	var counts []string
	for _, b := range r.info().Brokers {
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
	r.run("", "consume", topic, "-n", fmt.Sprint(want)) // which waits for new leaders to show them all
	if got := strings.Count(r.run("", "consume", topic, "-e"), "\n"); got != want {
		r.t.Fatalf("%s has %d records, want %d", topic, got, want)
	}
}
