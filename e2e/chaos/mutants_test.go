//go:build e2e && linux

package chaos

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/internal/testsize"
)

// A mutant is a broker with one safeguard taken out, and a trial that must show it.
type mutant struct {
	name string
	file string
	// edits are texts that the file has once, each followed by its replacement.
	edits    []string
	single   bool
	workload workload
	schedule schedule
	want     Kind
}

var mutants = []mutant{
	{
		name: "the journal is not synced",
		file: "engine/disk/os_linux.go",
		edits: []string{
			"import (", `import ("regexp";`,
			"unix.Fdatasync(f.fd)", `func() error {
				if regexp.MustCompile("/journal[.][01]$").MatchString(f.Name()) { return nil }
				return unix.Fdatasync(f.fd)
			}()`,
		},
		single: true, workload: appending, schedule: repeated(powerCutAll, 5, 0), want: Lost,
	},
	{
		name: "a deposed leader is not fenced from confirming writes",
		file: "replication/produce.go",
		edits: []string{
			"case !ours || p.leader == nil:\n\t\treturn true, ErrNotLeader", "case !ours || p.leader == nil:\n\t\treturn true, nil",
		},
		workload: appending, schedule: repeated(cutOff, 4, 3*sessionTimeout/2), want: Lost,
	},
	{
		name:     "a replaced producer is not fenced from committing",
		file:     "coord/txn/rules.go",
		edits:    []string{"case p.Epoch != d.Epoch:", "case false:"},
		workload: transactional, schedule: repeated(cutOff, 4, 0), want: Lost,
	},
}

// overlay writes the mutant's source into dir, and returns the file for go build -overlay.
func (m mutant) overlay(t *testing.T, dir string) string {
	original, err := filepath.Abs(filepath.Join("../..", m.file))
	must(t, err)
	source, err := os.ReadFile(original)
	must(t, err)
	for i := 0; i < len(m.edits); i += 2 {
		if count := strings.Count(string(source), m.edits[i]); count != 1 {
			t.Fatalf("%s has %q %d times, not once: fit this mutant to the code", m.file, m.edits[i], count)
		}
	}
	mutated, overlay := filepath.Join(dir, "mutant.go"), filepath.Join(dir, "overlay.json")
	must(t, os.WriteFile(mutated, []byte(strings.NewReplacer(m.edits...).Replace(string(source))), 0o600))
	text, err := json.Marshal(map[string]any{"Replace": map[string]string{original: mutated}})
	must(t, err)
	must(t, os.WriteFile(overlay, text, 0o600))
	return overlay
}

// The short form checks only that each mutation still applies.
func TestMutantsAreCaught(t *testing.T) {
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			dir := t.TempDir()
			if overlay := m.overlay(t, dir); testsize.Full() {
				requireRoot(t)
				binary := filepath.Join(dir, "weir")
				must(t, launch.Build(binary, "-overlay", overlay))
				found := try(t, plan{weir: binary, single: m.single, settings: clusterSettings(0), workloads: []workload{m.workload}, schedule: m.schedule})
				if t.Logf("the checker found:\n%v", found); len(found[m.want]) == 0 {
					t.Errorf("nothing was found %s", m.want)
				}
			}
		})
	}
}
