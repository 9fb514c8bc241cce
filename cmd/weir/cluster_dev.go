package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"math"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/weir-mq/weir/broker"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
)

const (
	maxDevBrokers = 16
	// devMetadataFile stands in for ZooKeeper.
	devMetadataFile = "cluster.db"
)

func clusterDevCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "dev",
		Short:   "Run a cluster in one process, for trying things out",
		Long:    "Run a cluster in one process and without ZooKeeper, until SIGTERM or Ctrl-C. It starts again from its folder.",
		Example: "  weir cluster dev\n  weir cluster dev --brokers 5 --listen 127.0.0.1:0 --json",
		Args:    withUsage(cobra.NoArgs),
	}
	flags := cmd.Flags()
	count := flags.Int("brokers", 3, "The number of brokers")
	dir := flags.String("data-dir", "./weir-dev", "The `folder` for the metadata and for each broker's data")
	listen := flags.String("listen", defaultBroker, "The first broker's `[PROTOCOL://]HOST:PORT`; the others take the next ports, or with port 0 free ones")
	pairs := flags.StringArray("set", nil, "Give every broker a setting as `key=value`; may be repeated")
	asJSON := flags.Bool("json", false, "Print the start message as JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *count < 1 || *count > maxDevBrokers {
			return fmt.Errorf("--brokers must be from 1 to %d", maxDevBrokers)
		}
		set, err := parsePairs(*pairs)
		if err != nil {
			return err
		}
		ctx, stop := untilSignal(cmd.Context())
		defer stop()
		c, err := startDevCluster(*dir, *listen, *count, set, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		return runUntilStopped(ctx, cmd.OutOrStdout(), c.log, c.startMessage(*asJSON), c.brokers, c.close)
	}
	return cmd
}

// A devCluster is brokers in this process that share an embedded store.
type devCluster struct {
	dir, host string
	protocol  string // with its ://, or empty
	port      int    // the first broker's, or 0 for free ones
	settings  config.Values
	parsed    *config.Broker // the first broker's
	log       *slog.Logger
	store     *meta.Embedded
	brokers   []*broker.Broker // by id, from 1
}

func startDevCluster(dir, listen string, count int, set config.Values, logTo io.Writer) (*devCluster, error) {
	hostStart := strings.LastIndex(listen, "/") + 1
	host, portText, err := net.SplitHostPort(listen[hostStart:])
	port, portErr := strconv.Atoi(portText)
	if err != nil || portErr != nil || port < 0 || port+count-1 > math.MaxUint16 {
		return nil, fmt.Errorf("--listen %q must be HOST:PORT, with room for %d ports from there", listen, count)
	}
	c := &devCluster{dir: dir, host: host, protocol: listen[:hostStart], port: port}
	if c.parsed, err = parseDevSettings(listen, set); err != nil {
		return nil, err
	}
	c.log = newLogger(logTo, c.parsed)
	if c.settings, err = devSettings(count, c.parsed, set); err != nil {
		return nil, err
	}
	if c.store, err = openDevStore(dir); err != nil {
		return nil, err
	}
	if err := c.startAll(count); err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

// startAll starts the brokers in turn, or together if a restore makes each wait for the others.
func (c *devCluster) startAll(count int) error {
	session := c.store.Connect()
	im, loadErr := meta.Load(context.Background(), session, nil) // a broker says better what is wrong
	if err := session.Close(); err != nil {
		return err
	}
	if loadErr != nil || !im.Restore.Pending {
		for range count {
			if err := c.add(); err != nil {
				return err
			}
		}
		return nil
	}
	var starts errgroup.Group
	brokers := make([]*broker.Broker, count)
	for i := range brokers {
		starts.Go(func() (err error) {
			brokers[i], err = c.start(i)
			return err
		})
	}
	err := starts.Wait()
	c.brokers = slices.DeleteFunc(brokers, func(b *broker.Broker) bool { return b == nil })
	return err
}

func parseDevSettings(listen string, set config.Values) (*config.Broker, error) {
	if _, given := set["superuser"]; given {
		return nil, errors.New("any user of this host can read a command line: give --set superuser.file=FILE")
	}
	for _, name := range []string{"broker.id", "node.id", "log.dir", "log.dirs", "listeners", "advertised.listeners", "http.listener", "zookeeper.connect", "zookeeper.digest"} {
		if _, given := set[name]; given {
			return nil, fmt.Errorf("--set %s cannot apply to a cluster in one process: use weir serve for each broker", name)
		}
	}
	values := config.Values{"listeners": listen}
	maps.Copy(values, set)
	return config.ParseBroker(values)
}

// devSettings gives each broker its share of what the process may have open, where the user has
// not chosen. Of the descriptors, half go to files and a quarter to clients.
func devSettings(count int, given *config.Broker, set config.Values) (config.Values, error) {
	limit, err := config.Descriptors()
	if err != nil {
		return nil, err
	}
	share := func(total int) string { return strconv.Itoa(max(total/count, 1)) }
	settings := config.Values{
		"log.max.open.files": share(limit / 2),
		"max.connections":    share(limit / 4),
		"num.io.threads":     share(min(limit/32, count*given.Storage.SyncWorkers)),
		"log.max.maps":       share(given.Storage.MaxMaps),
	}
	maps.Copy(settings, set)
	return settings, nil
}

// openDevStore refuses a folder that holds anything but such a cluster.
func openDevStore(dir string) (*meta.Embedded, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	if len(entries) > 0 && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == devMetadataFile }) {
		return nil, fmt.Errorf("%s is not empty, and weir cluster dev did not make it: choose another --data-dir", dir)
	}
	return meta.OpenEmbedded(filepath.Join(dir, devMetadataFile))
}

// add starts the next broker.
func (c *devCluster) add() error {
	b, err := c.start(len(c.brokers))
	if err == nil {
		c.brokers = append(c.brokers, b)
	}
	return err
}

// start starts a broker, counted from 0.
func (c *devCluster) start(index int) (*broker.Broker, error) {
	id, port := strconv.Itoa(index+1), c.port
	if port != 0 {
		port += index
	}
	settings := maps.Clone(c.settings)
	settings["broker.id"] = id
	b, err := broker.Start(broker.Config{
		DataDir: filepath.Join(c.dir, "broker-"+id), Listen: c.protocol + address(c.host, int32(port)),
		Settings: settings, Logger: c.log.With("on", id), Metadata: c.store,
	})
	if err != nil {
		return nil, fmt.Errorf("broker %s: %w", id, err)
	}
	return b, nil
}

func (c *devCluster) close() (err error) {
	for _, b := range slices.Backward(c.brokers) {
		err = errors.Join(err, b.Close())
	}
	return errors.Join(err, c.store.Close())
}

func (c *devCluster) startMessage(asJSON bool) string {
	var addrs []string
	for _, b := range c.brokers {
		addrs = append(addrs, b.Addr())
	}
	clusterID, _, _ := c.brokers[0].Membership()
	if asJSON {
		text, _ := json.Marshal(map[string]any{"cluster_id": clusterID, "brokers": addrs}) // strings always encode
		return string(text) + "\n"
	}
	return listeningMessage(strings.Join(addrs, ","), &c.parsed.Listeners[0]) +
		fmt.Sprintf("These are brokers 1 to %d of cluster %s, in one process\n", len(addrs), clusterID) + firstStepsMessage(addrs[0], c.parsed)
}
