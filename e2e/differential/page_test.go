//go:build e2e

package differential

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// pageMatches returns the groups of each match of a pattern in docs/compatibility.md.
func pageMatches(t *testing.T, pattern string) [][]string {
	page, err := os.ReadFile("../../docs/compatibility.md")
	check(t, err)
	return regexp.MustCompile(pattern).FindAllStringSubmatch(string(page), -1)
}

func TestPageGivesTheReasonForEachRule(t *testing.T) {
	var listed, names []string
	for _, row := range pageMatches(t, "(?m)^\\|(?: [^|]+ \\|){4} `([a-z-]+)` \\|$") { // case, Kafka, Weir, why, rule
		listed = append(listed, row[1])
	}
	for _, r := range rules {
		names = append(names, r.name)
	}
	slices.Sort(listed)
	if slices.Sort(names); !slices.Equal(listed, names) {
		t.Errorf("the page has a full row for\n%v\nbut the rules are\n%v", listed, names)
	}
}

func checkAPITable(t *testing.T, versions map[int16][]int16) {
	listed, served := map[string]string{}, map[string]string{}
	for _, cells := range pageMatches(t, `\| (\d+) \| [A-Z]\w+ \| (\d+(?:-\d+)?) `) {
		listed[cells[1]] = cells[2]
	}
	for key, all := range versions {
		served[fmt.Sprint(key)] = strings.TrimSuffix(fmt.Sprint(all[0], "-", all[len(all)-1]), fmt.Sprint("-", all[0]))
	}
	if !maps.Equal(listed, served) {
		t.Errorf("by key, the page lists\n%v\nbut ApiVersions gives\n%v", listed, served)
	}
}

// checkDefaults looks at each setting that both brokers have, and leave at its default.
func (r *rig) checkDefaults(t *testing.T) {
	defaults := func(addr string) map[string]string {
		values := map[string]string{}
		for _, c := range ask[*kmsg.DescribeConfigsResponse](newConn(t, addr), &kmsg.DescribeConfigsRequest{
			Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1"}},
		}).Resources[0].Configs {
			if c.Source == kmsg.ConfigSourceDefaultConfig && c.Value != nil {
				values[c.Name] = *c.Value
			}
		}
		if len(values) == 0 {
			t.Fatalf("%s describes no default", addr)
		}
		return values
	}
	kafkas := defaults(r.kafkaAddr)
	for name, weir := range defaults(r.weirAddr) {
		if kafka, both := kafkas[name]; both && kafka != weir && pageMatches(t, "`"+regexp.QuoteMeta(name)+"`.* "+regexp.QuoteMeta("| "+kafka+" | "+weir)) == nil {
			t.Errorf("the page does not say that %s is %s in Kafka and %s in Weir", name, kafka, weir)
		}
	}
}
