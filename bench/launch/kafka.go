package launch

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// clusterID is any 16 bytes in base64: a lone node meets no other cluster.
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
	b, err := newBroker("Kafka", dir)
	if err != nil {
		return nil, err
	}
	controller := b.Addr
	for controller == b.Addr {
		if controller, err = FreeAddr(); err != nil {
			return nil, err
		}
	}
	settings = append([]string{
		"process.roles=broker,controller",
		"node.id=1",
		"listeners=PLAINTEXT://" + b.Addr + ",CONTROLLER://" + controller,
		"controller.listener.names=CONTROLLER",
		"controller.quorum.voters=1@" + controller,
		"log.dirs=" + b.DataDir,
		"offsets.topic.replication.factor=1",
		"transaction.state.log.replication.factor=1",
		"transaction.state.log.min.isr=1",
	}, settings...)
	path := filepath.Join(dir, "server.properties")
	if err := os.WriteFile(path, []byte(strings.Join(settings, "\n")), 0o644); err != nil {
		return nil, err
	}
	format := jars.Tool(ctx, "kafka.tools.StorageTool", "format", "--config", path, "--cluster-id", clusterID)
	if output, err := format.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("format Kafka's folder: %w\n%s", err, output)
	}
	b.Argv = slices.Concat(jars.java("-Xms"+heap, "-Xmx"+heap), serverFlags, []string{"kafka.Kafka", path})
	b.cleanExit = 128 + 15 // the JVM reports the signal even after its shutdown hooks have run
	return b, nil
}
