package main

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/weir-mq/weir/internal/config"
)

func TestTheStartMessageNamesTheCluster(t *testing.T) {
	r := newClusterRig(t, 2)
	r.wantIn(startMessage(r.brokers[1], r.parsed), "This is broker 2 of cluster "+r.info().ID+"\n")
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
