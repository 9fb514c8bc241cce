//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	promtool      = "../.cache/bin/promtool"
	alertsFile    = "../deploy/monitoring/alerts.yml"
	dashboardFile = "../deploy/monitoring/dashboard.json"
)

// A scrape has the values of some brokers' series, labelled as Prometheus would label them.
type scrape map[string]float64

var sampleLine = regexp.MustCompile(`(?m)^(\w+)(?:\{(.*)\})? (\S+)$`)

func scrapeOf(t *testing.T, addrs ...string) scrape {
	t.Helper()
	all := scrape{}
	for _, addr := range addrs {
		req, err := http.NewRequestWithContext(bounded(t), http.MethodGet, "http://"+addr+"/metrics", nil)
		check(t, err)
		resp, err := http.DefaultClient.Do(req)
		check(t, err)
		text, err := io.ReadAll(resp.Body)
		check(t, err)
		check(t, resp.Body.Close())
		for _, m := range sampleLine.FindAllStringSubmatch(string(text)+"up 1", -1) {
			all[fmt.Sprintf(`%s{job="weir",instance=%q,%s}`, m[1], addr, m[2])], err = strconv.ParseFloat(m[3], 64)
			check(t, err)
		}
	}
	return all
}

// sum adds up the series that match a pattern.
func (s scrape) sum(pattern string) (sum float64) {
	matcher := regexp.MustCompile("^" + pattern)
	for series, value := range s {
		if matcher.MatchString(series) {
			sum += value
		}
	}
	return sum
}

// A course says how the series that match each pattern go over an hour, in promtool's notation.
type course map[string]string

// calm takes the place of what depends on the machine, later courses first. Other gauges stay as they were scraped.
var calm = []course{
	{`\w+_(total|bucket|count)\{`: "0+1x60"},
	{"weir_produce_errors_total": "0x60", "weir_disk_(free|size)_bytes": "1000x60"},
}

// alertCauses has, for each alert that stopping brokers does not set off, what should.
var alertCauses = map[string]course{
	"WeirUnreachable":        {`up\{`: "0x60"},
	"WeirNotReady":           {"weir_ready": "0x60"},
	"WeirNoController":       {"weir_controller": "0x60"},
	"WeirReplicasDamaged":    {"weir_damaged_replicas": "1x60"},
	"WeirDiskLow":            {"weir_disk_free_bytes": "90x60"},
	"WeirDiskFilling":        {"weir_disk_free_bytes": "400-4x60"},
	"WeirSyncsSlow":          {`weir_sync_duration_seconds_bucket.*le="(0\.|1"|\S*e-)`: "0x60"},
	"WeirProducesFailing":    {"weir_produce_errors_total": "0+1x60"},
	"WeirGroupFallingBehind": {"weir_group_lag_records": "0+1000x60"},
}

// checkRules has Prometheus's own engine evaluate the alerts and the dashboard over real scrapes: of a healthy
// cluster under load, and of one that should set off the given alerts.
func checkRules(t *testing.T, healthy, degraded scrape, alerts ...string) {
	t.Helper()
	rules, err := os.ReadFile(alertsFile)
	check(t, err)
	dashboard, err := os.ReadFile(dashboardFile)
	check(t, err)
	for _, name := range regexp.MustCompile(`\b(weir|process|go)_\w+`).FindAllString(string(rules)+string(dashboard), -1) {
		if !slices.ContainsFunc(slices.Collect(maps.Keys(healthy)), func(series string) bool { return strings.HasPrefix(series, name+"{") }) {
			t.Errorf("there is no metric %s", name)
		}
	}
	for _, m := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(string(rules), -1) {
		if alertCauses[m[1]] == nil && !slices.Contains(alerts, m[1]) {
			t.Errorf("nothing sets off %s", m[1])
		}
	}

	scenarios := []object{
		scenario("healthy", healthy, rules, nil, firing()),
		scenario("degraded", degraded, rules, nil, firing(alerts...)),
		scenario("dashboard", healthy, dashboard, nil, panelsHaveData(t, dashboard)...),
	}
	for alert, fault := range alertCauses {
		scenarios = append(scenarios, scenario(alert, healthy, rules, fault, firing(alert)))
	}
	dir := t.TempDir()
	tests, err := json.Marshal(object{"rule_files": []string{"alerts.yml"}, "tests": scenarios})
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, "alerts.yml"), rules, 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "tests.yml"), tests, 0o600))
	run(t, command(t, promtool, "test", "rules", filepath.Join(dir, "tests.yml")), nil)
}

type object = map[string]any

// scenario stretches the series that a file may use over an hour.
func scenario(name string, s scrape, file []byte, fault course, expectations ...object) object {
	var input []object
	for series, value := range s {
		if metric, _, _ := strings.Cut(series, "{"); !strings.Contains(string(file), metric) {
			continue
		}
		values := fmt.Sprintf("%fx60", value)
		for _, c := range append(slices.Clone(calm), fault) {
			for pattern, instead := range c {
				if regexp.MustCompile("^" + pattern).MatchString(series) {
					values = instead
				}
			}
		}
		input = append(input, object{"series": series, "values": values})
	}
	return object{"name": name, "interval": "1m", "input_series": input, "promql_expr_test": expectations}
}

func expectation(query string, labels ...string) object {
	want := []object{}
	for _, l := range labels {
		want = append(want, object{"labels": l, "value": 1})
	}
	return object{"expr": query, "eval_time": "1h", "exp_samples": want}
}

// firing expects these alerts and no other.
func firing(alerts ...string) object {
	var labels []string
	for _, alert := range alerts {
		labels = append(labels, fmt.Sprintf("{alertname=%q}", alert))
	}
	return expectation(`group by (alertname) (ALERTS{alertstate="firing"})`, labels...)
}

func panelsHaveData(t *testing.T, file []byte) (expectations []object) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	check(t, json.Unmarshal(file, &dashboard))
	variables := strings.NewReplacer("$job", "weir", "$instance", ".*", "$__rate_interval", "5m")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			expectations = append(expectations, expectation("group(("+variables.Replace(target.Expr)+") >= 0)", "{}"))
		}
	}
	if len(expectations) == 0 {
		t.Error("the dashboard has no queries")
	}
	return expectations
}
