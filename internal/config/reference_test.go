package config

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the generated part of docs/configuration.md")

const (
	referencePath = "../../docs/configuration.md"
	marker        = "<!-- The rest is generated from the settings table: go test ./internal/config -update -->\n"
)

func TestReferenceIsCurrent(t *testing.T) {
	page, err := os.ReadFile(referencePath)
	if err != nil {
		t.Fatal(err)
	}
	prose, _, _ := strings.Cut(string(page), marker)
	want := prose + marker + reference()
	if *update {
		if err := os.WriteFile(referencePath, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(page) != want {
		t.Fatal("docs/configuration.md is stale: run go test ./internal/config -update")
	}
}

func reference() string {
	var page strings.Builder
	row := func(cells ...string) { page.WriteString("| " + strings.Join(cells, " | ") + " |\n") }
	section := func(title, intro string, columns ...string) {
		fmt.Fprintf(&page, "\n## %s\n\n%s\n\n", title, intro)
		row(columns...)
		page.WriteString(strings.Repeat("|---", len(columns)) + "|\n")
	}

	section("Broker settings", "These are fixed while the broker runs.", "Name", "Default", "Values", "Meaning")
	for _, s := range slices.Concat(brokerTable, securityTable, groupTable, transactionTable, shareTable, cleanerTable, searchTable, diskTable) {
		row(brokerNames(s), defaultCell(s), s.rule.allows, s.doc)
	}
	section("Group settings", "A group's own value, which `weir group alter` sets, beats the broker's.", "On a group", "On the broker", "Default", "Values", "Meaning")
	for _, s := range perGroupTable {
		row(code(s.groupName), brokerNames(s), defaultCell(s), s.rule.allows, s.fullDoc())
	}
	topicRows := func(inert bool) {
		for _, s := range topicTable {
			if s.inert() == inert {
				row(code(s.topicName), brokerNames(s), defaultCell(s), s.rule.allows, s.doc)
			}
		}
	}
	section("Topic settings", "The first broker-level name can be changed while the broker runs. The names after it are read only at start-up.",
		"On a topic", "On the broker", "Default", "Values", "Meaning")
	topicRows(false)
	section("Topic settings with no effect", "Tools send these, so Weir checks, stores and describes them. They change nothing.",
		"On a topic", "On the broker", "Default", "Values", "Why")
	topicRows(true)

	section("Kafka's settings that are ignored", "The broker names each of these once, in a warning, when it starts.", "Names", "Why")
	for _, f := range foreignTable {
		if f.refuse == nil {
			row(foreignNames(f), sentence(f.reason))
		}
	}
	section("Kafka's settings that are refused", "These stop the start where ignoring them would mislead, and are otherwise ignored. "+
		"[Security](security.md#what-is-not-implemented) has the rest.", "Names", "Refused if", "Advice")
	for _, f := range foreignTable {
		if f.refuse != nil {
			row(foreignNames(f), sentence(f.when), sentence(f.advice))
		}
	}

	section("Profiles", "A profile changes the defaults of the settings listed here, and nothing else.", "Profile", "Sets")
	for _, p := range profiles {
		var sets []string
		for _, name := range sortedNames(p.values) {
			sets = append(sets, code(name+"="+p.values[name]))
		}
		if sets == nil {
			sets = []string{"nothing: the defaults above"}
		}
		row(code("--"+brokerKeys[p.setting].setting.flag+" "+p.name), strings.Join(sets, ", "))
	}
	return page.String()
}

func brokerNames(s *setting) string {
	var names []string
	for _, k := range s.brokerKeys() {
		names = append(names, code(k.name))
	}
	if s.flag != "" {
		names = append(names, code("--"+s.flag))
	}
	return strings.Join(names, ", ")
}

func foreignNames(f foreign) string { return code(strings.Join(strings.Fields(f.names), "`, `")) }

func sentence(s string) string { return strings.ToUpper(s[:1]) + s[1:] + "." }

func code(s string) string {
	if s == "" {
		return ""
	}
	return "`" + s + "`"
}

func defaultCell(s *setting) string {
	if s.fitted != nil {
		return "unset"
	}
	return code(s.def)
}
