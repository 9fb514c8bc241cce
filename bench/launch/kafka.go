package launch

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
)

// clusterID is any 16 bytes in base64: these nodes meet no other cluster.
const clusterID = "d2Vpci1iZW5jaC1rYWZrYQ"

// serverFlags are the JVM options that Kafka's own start script sets.
var serverFlags = []string{
	"-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35",
	"-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxInlineLevel=15", "-Djava.awt.headless=true",
}

// Jars is a folder of Apache Kafka's jars, such as libs/ in its distribution.
type Jars struct {
	Dir     string
	Version string // Kafka's
}

// FindJars checks that dir holds one version of Kafka's broker.
func FindJars(dir string) (Jars, error) {
	const prefix, suffix = "kafka_2.13-", ".jar"
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Jars{}, err
	}
	found, err := filepath.Glob(filepath.Join(dir, prefix+"*"+suffix))
	if err != nil || len(found) != 1 {
		return Jars{}, fmt.Errorf("%q must hold one %sVERSION%s: make test and make bench fetch Kafka into .cache/kafka", dir, prefix, suffix)
	}
	return Jars{Dir: dir, Version: strings.TrimSuffix(strings.TrimPrefix(filepath.Base(found[0]), prefix), suffix)}, nil
}

// java starts a command line whose program logs warnings and errors, to standard output.
func (j Jars) java(jvmFlags ...string) []string {
	return append([]string{"java", "-Dlog4j2.level=WARN", "-cp", filepath.Join(j.Dir, "*")}, jvmFlags...)
}

// Tool prepares a Java program that uses the jars. main is a class name or a source file.
// What it prints does not depend on the locale.
func (j Jars) Tool(ctx context.Context, main string, args ...string) *exec.Cmd {
	argv := slices.Concat(j.java("-Xmx512m", "-Dfile.encoding=UTF-8", "-Duser.language=en", "-Duser.country=US"), []string{main}, args)
	return exec.CommandContext(ctx, argv[0], argv[1:]...)
}

// Kafka formats dir for a single Kafka node in KRaft mode, on default settings but for the given
// key=value pairs. heap is in the JVM's notation, such as "1g".
func Kafka(ctx context.Context, jars Jars, dir, heap string, settings ...string) (*Broker, error) {
	c, err := KafkaCluster(ctx, jars, dir, heap, 1, settings...)
	if err != nil {
		return nil, err
	}
	return c.Brokers[0], nil
}

// KafkaCluster is Kafka for several nodes. The first is also the only controller.
func KafkaCluster(ctx context.Context, jars Jars, dir, heap string, nodes int, settings ...string) (*Cluster, error) {
	controller, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	c := &Cluster{Dir: dir}
	for id := 1; id <= nodes; id++ {
		b, err := newBroker(fmt.Sprint("Kafka ", id), filepath.Join(dir, strconv.Itoa(id)))
		if err != nil {
			return nil, err
		}
		if b.ID, b.isKafka = int32(id), true; id == 1 {
			b.listeners += ",CONTROLLER://" + controller
		}
		b.cleanExit = 128 + 15 // the JVM reports the signal even after its shutdown hooks have run
		c.Brokers = append(c.Brokers, b)
	}
	var formats errgroup.Group
	for _, b := range c.Brokers {
		path := filepath.Join(filepath.Dir(b.DataDir), "server.properties")
		b.Argv = slices.Concat(jars.java("-Xms"+heap, "-Xmx"+heap), serverFlags, []string{"kafka.Kafka", path})
		formats.Go(func() error { return jars.format(ctx, path, append(nodeSettings(b, controller), settings...)) })
	}
	return c, formats.Wait()
}

func nodeSettings(b *Broker, controller string) []string {
	roles := "broker"
	if b.ID == 1 {
		roles += ",controller"
	}
	return []string{
		"process.roles=" + roles,
		fmt.Sprint("node.id=", b.ID),
		"listeners=" + b.listeners,
		"controller.listener.names=CONTROLLER",
		"controller.quorum.voters=1@" + controller,
		"log.dirs=" + b.DataDir,
		"offsets.topic.replication.factor=1",
		"transaction.state.log.replication.factor=1",
		"transaction.state.log.min.isr=1",
		"share.coordinator.state.topic.replication.factor=1",
		"share.coordinator.state.topic.min.isr=1",
	}
}

// format writes a node's settings to path, and prepares the data folder that they name.
func (j Jars) format(ctx context.Context, path string, settings []string) error {
	if err := os.WriteFile(path, []byte(strings.Join(settings, "\n")), 0o644); err != nil {
		return err
	}
	output, err := j.Tool(ctx, "kafka.tools.StorageTool", "format", "--config", path, "--cluster-id", clusterID).CombinedOutput()
	if err != nil {
		return fmt.Errorf("format Kafka's folder: %w\n%s", err, output)
	}
	return nil
}
