//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weir-mq/weir/internal/zktest"
)

// ownDefaults has runPage move the ports that commands take when they name none. It shows the files in logs after a failure.
const ownDefaults = "mkdir logs; export WEIR_LISTEN=127.0.0.1:9092 WEIR_CLIENT_BROKERS=127.0.0.1:9092 WEIR_HTTP=127.0.0.1:9680\n"

// TestTheReadmeWorks gives make run a folder of its own, and the other terminal that the README asks for.
// Other targets are only planned, since this test is one of them.
func TestTheReadmeWorks(t *testing.T) {
	t.Parallel()
	released(t) // or both would compile the same packages at once
	checkout, err := filepath.Abs("..")
	check(t, err)
	makeTool, err := exec.LookPath("make")
	check(t, err)
	tools := standIns(t, map[string]string{"make": fmt.Sprintf(`
		[ "$1" = run ] || exec %[1]q -C %[2]q --dry-run "$@" > /dev/null
		WEIR_DATA_DIR=$PWD/weir-data %[1]q -C %[2]q WEIR="$PWD/bin/weir" run > logs/weir.log 2>&1 &
		until bin/weir cluster health > /dev/null 2>&1; do kill -0 $! || exit; sleep 0.1; done`, makeTool, checkout)})
	readme := repositoryFile(t, "README.md")
	runPage(t, readme, ownDefaults, tools)

	// Its Go is from an example that is run.
	example := repositoryFile(t, "broker/example_test.go")
	for line := range strings.Lines(regexp.MustCompile("(?s)```go\n(.*?)```").FindStringSubmatch(readme)[1]) {
		if !strings.Contains(example, strings.TrimSpace(line)) {
			t.Errorf("broker/example_test.go lacks the README's %q", line)
		}
	}
}

func TestTheConceptsPageWorks(t *testing.T) {
	t.Parallel()
	const serve = "weir serve > logs/weir.log 2>&1 &\nuntil weir cluster health > /dev/null 2>&1; do kill -0 $!; sleep 0.1; done"
	runPage(t, repositoryFile(t, "docs/concepts.md"), ownDefaults+serve, pageTools(t))
}

// TestTheSecurityPageWorks changes two timeouts, which a busy machine could pass.
func TestTheSecurityPageWorks(t *testing.T) {
	t.Parallel()
	setup := fmt.Sprintf("export WEIR_ZOOKEEPER_SESSION_TIMEOUT_MS=%d WEIR_CONNECTION_LOGIN_TIMEOUT_MS=%d", longSession.Milliseconds(), patience.Milliseconds())
	runPage(t, repositoryFile(t, "docs/security.md"), setup, pageTools(t))
}

// pageTools returns a folder with weir, and with stand-ins for the start scripts of ZooKeeper and Kafka, whose jars come without them.
func pageTools(t *testing.T) string {
	t.Helper()
	zooKeeper, err := zktest.ClassPath()
	check(t, err)
	kafka, err := filepath.Abs(kafkaLibs)
	check(t, err)
	const jvm = "exec java -Xmx256m -XX:TieredStopAtLevel=1 -Dzookeeper.jmx.log4j.disable=true -Dlog4j2.level=WARN " +
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn -cp"
	dir := standIns(t, map[string]string{
		"zkServer.sh":      fmt.Sprintf(`%s %q org.apache.zookeeper.server.quorum.QuorumPeerMain "$2"`, jvm, zooKeeper),
		"kafka-configs.sh": fmt.Sprintf(`%s %q org.apache.kafka.tools.ConfigCommand "$@"`, jvm, kafka+"/*"),
	})
	check(t, os.Symlink(released(t), filepath.Join(dir, "weir")))
	return dir
}
