//go:build e2e

package e2e

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/zktest"
)

// sharedZooKeeper serves the clusters that do not stop it, each under a chroot of its own.
var sharedZooKeeper struct {
	once   sync.Once
	server *zktest.Server
	err    error
}

func zooKeeperAddr(t *testing.T) string {
	t.Helper()
	z := &sharedZooKeeper
	z.once.Do(func() { z.server, z.err = zktest.Start(filepath.Join(binDir, "zookeeper")) })
	check(t, z.err)
	return z.server.Addr()
}

func stopSharedZooKeeper() {
	if server := sharedZooKeeper.server; server != nil {
		_ = server.Kill() // the tests are over
	}
}

// ownZooKeeper is one that the test may stop or destroy.
func ownZooKeeper(t *testing.T) *zktest.Server {
	t.Helper()
	zooKeeper, err := zktest.Start(t.TempDir())
	check(t, err)
	t.Cleanup(func() { check(t, zooKeeper.Kill()) })
	return zooKeeper
}

// onZooKeeper runs a weir cluster command on the cluster's metadata.
func (c *cluster) onZooKeeper(args ...string) (string, error) {
	output, err := command(c.t, c.Binary, slices.Concat([]string{"cluster"}, args, []string{"--zookeeper", c.ZooKeeper})...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("weir cluster %v: %w: %s", args, err, output)
	}
	return string(output), err
}

func (c *cluster) mustOnZooKeeper(args ...string) {
	c.t.Helper()
	_, err := c.onZooKeeper(args...)
	check(c.t, err)
}

func (c *cluster) moveToEmptyChroot() {
	c.ZooKeeper += "-new"
	for _, b := range c.Brokers {
		b.Argv = append(b.Argv, "--zookeeper", c.ZooKeeper)
	}
}

func (c *cluster) dialZooKeeper() meta.Store {
	store, err := meta.DialZooKeeper(bounded(c.t), meta.ZooKeeperConfig{Address: c.ZooKeeper, SessionTimeout: longSession})
	check(c.t, err)
	c.t.Cleanup(func() { check(c.t, store.Close()) })
	return store
}

// znodes returns the data of all that is under the cluster's chroot, by path.
func (c *cluster) znodes() map[string]string {
	store, ctx, all := c.dialZooKeeper(), bounded(c.t), map[string]string{}
	for queue := []string{"/"}; len(queue) > 0; queue = queue[1:] {
		names, err := store.Children(ctx, queue[0])
		check(c.t, err)
		for _, name := range names {
			child := path.Join(queue[0], name)
			nodes, err := store.Read(ctx, child)
			check(c.t, err)
			all[child], queue = string(nodes[0].Data), append(queue, child)
		}
	}
	check(c.t, store.Close())
	return all
}
