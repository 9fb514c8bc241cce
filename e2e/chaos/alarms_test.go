//go:build e2e && linux

package chaos

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weir-mq/weir/bench/launch"
)

// alarms match what no fault here gives a broker cause to log. A cluster heals most of it, and clients never know.
var alarms = []string{"level=ERROR.*damaged", "damaged checkpoint", "storage has failed", "is an old copy", "cannot load a coordinator", "panic"}

// alarmingLine also matches a report of the race detector.
var alarmingLine = regexp.MustCompile(`(?m)^.*(` + strings.Join(alarms, "|") + `|DATA RACE).*$`)

func checkAlarms(b *launch.Broker) error {
	output, err := os.ReadFile(b.OutputPath)
	if line := alarmingLine.Find(output); line != nil {
		return fmt.Errorf("broker %d logged: %s", b.ID, line)
	}
	return err
}

// No trial would notice an alarm that has gone deaf because its message was reworded.
func TestEachAlarmMatchesAMessageInTheSource(t *testing.T) {
	logCall := regexp.MustCompile(`(?i)\blog\.(error|warn)\("([^"]+)"`)
	var messages strings.Builder
	for _, dir := range []string{"broker", "coord/*", "engine", "netpoll", "replication"} {
		files, err := filepath.Glob(filepath.Join("../..", dir, "*.go"))
		must(t, err)
		for _, file := range slices.DeleteFunc(files, func(file string) bool { return strings.HasSuffix(file, "_test.go") }) {
			source, err := os.ReadFile(file)
			must(t, err)
			for _, call := range logCall.FindAllStringSubmatch(string(source), -1) {
				fmt.Fprintf(&messages, "level=%s msg=%q\n", strings.ToUpper(call[1]), call[2])
			}
		}
	}
	for _, alarm := range alarms {
		if !regexp.MustCompile(alarm).MatchString(messages.String()) {
			t.Errorf("no error or warning matches %q: fit this alarm to the code", alarm)
		}
	}
}
