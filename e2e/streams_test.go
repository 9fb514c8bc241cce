//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/internal/testsize"
)

const wordsPerLine = 5

func wordsOfLine(n int64) []string {
	random := rand.New(rand.NewPCG(uint64(n), 0))
	words := make([]string, wordsPerLine)
	for i := range words {
		words[i] = fmt.Sprint("word", random.IntN(100))
	}
	return words
}

func TestStreamsWordCountIsExactAcrossKills(t *testing.T) {
	p := startPipeline(t, func(n int64) string { return strings.Join(wordsOfLine(n), " ") })
	counts := map[string]int{}
	p.inspect = func(r *kgo.Record) {
		word := string(r.Key)
		if counts[word]++; string(r.Value) != strconv.Itoa(counts[word]) {
			t.Fatalf("the count of %s went from %d to %s", word, counts[word]-1, r.Value)
		}
	}

	stateDir, brokers := t.TempDir(), strings.Join(p.Addrs(), ",")
	var app *child
	startApp := func() {
		// RocksDB unpacks its library into the temporary folder, where a kill leaves it.
		app = startChild(t, exec.Command("java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-cp", "../.cache/streams/*",
			"-Djava.io.tmpdir="+t.TempDir(), "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
			"testdata/WordCount.java", brokers, stateDir, inputTopic, outputTopic))
		p.checkAlive = app.checkRunning
	}
	progress := func() { p.readOutput((p.fed.Load() + 1) * wordsPerLine) }

	startApp()
	progress()
	for round := range testsize.Pick(3, 12) {
		p.outage(p.Brokers[round%len(p.Brokers)], func() {
			if round%3 == 2 { // together with the broker
				app.kill()
				startApp()
			}
			progress()
		})
		if round%3 == 0 { // on its own
			progress()
			app.kill()
			startApp()
		}
		progress()
	}
	check(t, p.stopFeed())
	p.readOutput(p.fed.Load() * wordsPerLine)
	app.stop()
	p.checkDrained()

	want := map[string]int{}
	for n := range p.fed.Load() {
		for _, word := range wordsOfLine(n) {
			want[word]++
		}
	}
	if !maps.Equal(counts, want) {
		t.Errorf("the counts are %v, want %v", counts, want)
	}
	t.Logf("counted %d words", p.read)
}
