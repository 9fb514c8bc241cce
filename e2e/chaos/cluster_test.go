//go:build e2e && linux

package chaos

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kadm"
	"golang.org/x/sync/errgroup"

	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/internal/zktest"
)

const chroot = "/weir"

// A cluster is three brokers and three ZooKeepers, or else a single node. One goroutine uses it.
type cluster struct {
	launch.Cluster
	settings []string // of every broker, as key=value
	admin    *kadm.Client
	keepers  zktest.Ensemble
	proxies  map[int32][]*zktest.Proxy // each broker's ways to ZooKeeper
	network  *network
	disks    map[int32]disk // none without root

	down     map[int32]bool
	deaths   error // of brokers that ended by themselves
	shuffled bool  // partitions may be short of replicas
}

func newCluster(binary, dir string, settings []string) *cluster {
	return &cluster{
		Cluster: launch.Cluster{Binary: binary, Dir: dir}, settings: settings, network: newNetwork(dir),
		proxies: map[int32][]*zktest.Proxy{}, disks: map[int32]disk{}, down: map[int32]bool{},
	}
}

func (c *cluster) prepareSingle() error {
	_, err := c.addBroker()
	return err
}

func (c *cluster) prepareThree() (err error) {
	if c.keepers, err = zktest.StartEnsemble(filepath.Join(c.Dir, "zookeeper"), c.network.loopback(), 3); err != nil {
		return err
	}
	for range 3 {
		b, err := c.addBroker()
		if err != nil {
			return err
		}
		host := c.network.loopback()
		if isolated {
			host = c.network.gateway(b.ID)
		}
		var addrs []string
		for _, keeper := range c.keepers {
			proxy, err := zktest.NewProxyOn(host, keeper.Addr())
			if err != nil {
				return err
			}
			c.proxies[b.ID], addrs = append(c.proxies[b.ID], proxy), append(addrs, proxy.Addr())
		}
		b.Argv = append(b.Argv, "--zookeeper", strings.Join(addrs, ",")+chroot)
	}
	return nil
}

// addBroker prepares a broker for heal to start. It gets a disk and a network of its own, where that is possible.
func (c *cluster) addBroker() (*launch.Broker, error) {
	b, err := c.Add()
	if err != nil {
		return nil, err
	}
	b.Set(c.settings...)
	if c.down[b.ID] = true; !isolated {
		return b, nil
	}
	d, err := newDisk(b.DataDir)
	if err != nil {
		return nil, err
	}
	c.disks[b.ID] = d
	return b, c.network.attach(b)
}

// seeds has the brokers that are down too, unlike Addrs.
func (c *cluster) seeds() (addrs []string) {
	for _, b := range c.Brokers {
		addrs = append(addrs, b.Addr)
	}
	return addrs
}

func (c *cluster) kill(brokers ...*launch.Broker) {
	for _, b := range brokers {
		c.deaths = errors.Join(c.deaths, b.Died())
		b.Kill()
		c.down[b.ID] = true
	}
}

// stop ends brokers with SIGTERM, together.
func (c *cluster) stop(brokers ...*launch.Broker) error {
	var group errgroup.Group
	for _, b := range brokers {
		c.down[b.ID] = true
		group.Go(b.Stop)
	}
	return group.Wait()
}

func (c *cluster) cutPower(brokers ...*launch.Broker) (err error) {
	// Without power a process does not get to see its disk fail. The signal keeps every thread from
	// running on, and is not waited for, so that the cut can fall inside a sync.
	for _, b := range brokers {
		if err = errors.Join(err, b.Died()); err == nil && !c.down[b.ID] {
			err = syscall.Kill(b.PID(), syscall.SIGKILL)
		}
	}
	for _, b := range brokers {
		err = errors.Join(err, c.disks[b.ID].cutPower())
	}
	for _, b := range brokers {
		b.Kill()
		c.down[b.ID] = true
		err = errors.Join(err, c.disks[b.ID].unmount(), c.disks[b.ID].mount())
	}
	return err
}

func (c *cluster) wipe(b *launch.Broker) error {
	c.kill(b)
	entries, err := os.ReadDir(b.DataDir)
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(filepath.Join(b.DataDir, entry.Name())))
	}
	// A power cut must not bring half of it back.
	return errors.Join(err, run("sync", "--file-system", b.DataDir))
}

// heal ends every fault, and returns once all processes serve.
func (c *cluster) heal(ctx context.Context) error {
	err := c.network.heal()
	var starting []*launch.Broker
	for _, b := range c.Brokers {
		for _, proxy := range c.proxies[b.ID] {
			proxy.Heal()
		}
		if c.down[b.ID] {
			starting = append(starting, b)
		} else if err = errors.Join(err, b.Died()); !b.Running() {
			err = errors.Join(err, b.Thaw())
		}
	}
	clear(c.down)
	if err = errors.Join(err, c.deaths, c.keepers.Revive()); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, *patience)
	defer cancel()
	var group errgroup.Group
	for _, b := range starting {
		group.Go(func() error { return start(ctx, b) })
	}
	return group.Wait()
}

// start starts a broker again, as a service manager would, for as long as it gives up on ZooKeeper.
// It does that after a session timeout, which a busy machine can exceed. Nothing else excuses it.
func start(ctx context.Context, b *launch.Broker) error {
	for {
		err := b.Start(ctx)
		if err == nil || ctx.Err() != nil || !gaveUpOnZooKeeper.MatchString(b.Output()) {
			return err
		}
	}
}

var gaveUpOnZooKeeper = regexp.MustCompile(`(?m)^weir: .*ZooKeeper.*\s*\z`)

func (c *cluster) close() error {
	c.Kill()
	err := errors.Join(c.keepers.Kill(), c.network.close())
	for _, proxies := range c.proxies {
		for _, proxy := range proxies {
			err = errors.Join(err, proxy.Close())
		}
	}
	for _, d := range c.disks {
		err = errors.Join(err, d.unmount())
	}
	return err
}
