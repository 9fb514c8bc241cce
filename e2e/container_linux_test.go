//go:build e2e

package e2e

import (
	"encoding/binary"
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.yaml.in/yaml/v3"

	"github.com/weir-mq/weir/wire/record"
)

// exchangeRecords has each place write a record to a topic, and each read them all.
func exchangeRecords(t *testing.T, topic string, places ...place) {
	t.Helper()
	var want []string
	for i, weir := range places {
		want = append(want, fmt.Sprint("from-", i))
		weir(want[i]+"\n", "produce", topic)
	}
	for i, weir := range places {
		if got := slices.Sorted(strings.FieldsSeq(weir("", "consume", topic, "-e"))); !slices.Equal(got, want) {
			t.Errorf("place %d read %q, want %q", i, got, want)
		}
	}
}

// TestDockerRun follows each docker run of the manual that starts a broker.
func TestDockerRun(t *testing.T) {
	t.Parallel()
	lines := regexp.MustCompile(`(?m)^docker run -d (.*) weir$`).FindAllStringSubmatch(repositoryFile(t, "docs/install.md"), -1)
	if len(lines) != 2 {
		t.Fatalf("got %q, want one command without a login and one with", lines)
	}
	for _, line := range lines {
		d := newDock(t)
		if d == nil {
			return
		}
		var env, ports, login []string
		flags := flag.NewFlagSet("docker run", flag.ContinueOnError)
		flags.String("name", "", "") // which Docker's default network does not look up
		volume := flags.String("v", "", "")
		flags.Func("p", "", func(port string) error { ports = append(ports, port); return nil })
		flags.Func("e", "", func(variable string) error {
			if variable == "WEIR_SUPERUSER" { // it comes from the shell
				variable, login = "WEIR_SUPERUSER=admin:secret", []string{"WEIR_CLIENT_USER=admin", "WEIR_CLIENT_PASSWORD=secret"}
			}
			env = append(env, variable)
			return nil
		})
		check(t, flags.Parse(strings.Fields(line[1])))
		c := d.create("", env, ports)
		p := c.start()
		c.env = append(c.env, login...) // for docker exec
		c.await(p, "weir", "cluster", "health")

		sibling := d.create("", append(login, "WEIR_CLIENT_BROKERS="+c.addr+":19092"), nil)
		exchangeRecords(t, "greetings", d.onHost(login...), sibling.weir, c.weir)
		if login != nil {
			for _, port := range []string{":9092", ":19092"} {
				sibling.env = nil
				if sibling.do(sibling.command("weir", "topic", "list", "--timeout", "1s", "-b", c.addr+port).Run) == nil {
					t.Errorf("port %s served a client that did not log in", port)
				}
			}
		}
		if said := p.stop(); strings.Contains(said, "0.0.0.0") || strings.Contains(said, "[::]") || !strings.Contains(said, c.addr+":19092") {
			t.Errorf("the broker said:\n%s", said)
		}
		_, mounted, _ := strings.Cut(*volume, ":")
		_, err := os.Stat(c.root + mounted + "/greetings-0")
		check(t, err)

		// The tools for a stopped broker need no credentials.
		c.env = d.image.env
		c.weir("", "repair", "--yes")
		var refusal []byte
		c.inside(func() { refusal, err = c.command(slices.Concat(d.image.entrypoint, d.image.cmd)...).CombinedOutput() })
		if err == nil || !strings.Contains(string(refusal), "WEIR_INSECURE=true") {
			t.Errorf("with no variables the image gave %v: %s", err, refusal)
		}
	}
}

func TestDockerCompose(t *testing.T) {
	t.Parallel()
	var file struct {
		Services map[string]struct {
			Build       string
			Environment map[string]string
			Ports       []string
			Healthcheck struct{ Test []string }
		}
	}
	check(t, yaml.Unmarshal([]byte(repositoryFile(t, "compose.yaml")), &file))
	d := newDock(t)
	if d == nil {
		return
	}
	var brokers []*container
	var health []string
	for _, name := range slices.Sorted(maps.Keys(file.Services)) {
		service := file.Services[name]
		env := []string{fmt.Sprint("WEIR_ZOOKEEPER_SESSION_TIMEOUT_MS=", longSession.Milliseconds())}
		for key, value := range service.Environment {
			env = append(env, key+"="+value)
		}
		if c := d.create(name, env, service.Ports); service.Build == "." {
			brokers, health = append(brokers, c), service.Healthcheck.Test[1:]
		} else {
			standInForZooKeepersImage(c)
		}
	}
	var running []*child
	for _, c := range brokers {
		running = append(running, c.start())
	}
	for i, c := range brokers {
		c.await(running[i], health...)
	}

	host, sibling := d.onHost(), d.create("", []string{"WEIR_CLIENT_BROKERS=weir1:19092"}, nil)
	host("", "topic", "create", "spread", "--partitions", "3", "--replicas", "3")
	// To find the end of each partition, a reader must reach each broker.
	exchangeRecords(t, "spread", host, sibling.weir, brokers[2].weir)
	running[1].stop()
	host("after\n", "produce", "spread")
	if got := sibling.weir("", "consume", "spread", "-e"); !strings.Contains(got, "after\n") {
		t.Errorf("with a broker down, read %q", got)
	}
}

func TestAContainerKeepsToItsLimits(t *testing.T) {
	t.Parallel()
	const memory = 256 << 20
	d := newDock(t)
	if d == nil {
		return
	}
	c := d.create("", []string{"WEIR_INSECURE=true"}, nil)
	c.limit(0.5, memory)
	p := c.start()
	c.await(p, "weir", "topic", "create", "good")
	settings := c.weir("", "serve", "--print-config")
	if !regexp.MustCompile(`(?m)^num\.network\.threads +1 +cgroup$`).MatchString(settings) {
		t.Errorf("half a core should get one loop:\n%s", settings)
	}

	// On the defaults of a machine with no limit, these would take twice the memory.
	dial := func() rawConn {
		conn, err := c.dial("127.0.0.1:9092")
		check(t, err)
		return newRawConn(t, conn)
	}
	var stalled, bombers sync.WaitGroup
	var liars []rawConn
	unfinished := append(binary.BigEndian.AppendUint32(nil, 16<<20), make([]byte, 15<<20)...)
	for range 32 {
		liar := dial()
		liars = append(liars, liar)
		stalled.Go(func() { _, _ = liar.Write(unfinished) }) // the broker stops reading, or hangs up
	}
	for _, codec := range []record.Codec{record.Gzip, record.LZ4, record.Zstd} {
		bomb, conn := rawProduce("good", record.Build(record.BuildOptions{Codec: codec}, record.Record{Value: make([]byte, 100<<20)})), dial()
		bombers.Go(func() {
			resp, err := exchange[*kmsg.ProduceResponse](conn, bomb)
			if err != nil || resp.Topics[0].Partitions[0].ErrorCode != kerr.MessageTooLarge.Code {
				t.Errorf("a batch of 100 MiB got %+v, %v", resp, err)
			}
		})
	}
	bombers.Wait()
	exchangeRecords(t, "good", c.weir)
	for _, liar := range liars {
		_ = liar.Close()
	}
	stalled.Wait()

	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	check(t, err)
	var peakKiB int
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(line, &peakKiB)
	check(t, err)
	if t.Logf("peak memory %d MiB", peakKiB>>10); peakKiB<<10 > memory {
		t.Errorf("want at most %d MiB", memory>>20)
	}
	p.stop()
}
