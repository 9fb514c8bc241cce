package config

import (
	"fmt"
	"strings"
)

const (
	slip        = 2   // how many edits a misspelling may be from what was meant
	longestName = 100 // bounds the work that a client can ask for
)

// unknown explains that name is not among the keys, and names the likeliest one.
func (ks keys) unknown(name string) error {
	if k, ok := topicKeys[name]; ok && k.setting.name != "" {
		return fmt.Errorf("%s is a topic's setting: a broker's name for it is %s", name, k.setting.name)
	}
	if k, ok := brokerKeys[name]; ok && k.setting.topicName != "" {
		return fmt.Errorf("%s is a broker's setting: a topic's name for it is %s", name, k.setting.topicName)
	}
	if k, ok := brokerKeys[name]; ok && k.setting.groupName != "" {
		return fmt.Errorf("%s is a broker's setting: a group's name for it is %s", name, k.setting.groupName)
	}
	if _, ok := groupKeys[name]; ok {
		return fmt.Errorf("%s is a group's setting: set it with weir group alter", name)
	}
	if err := errForeign(name); err != nil {
		return err
	}
	if listener, ok := strings.CutPrefix(name, listenerPrefix); ok {
		if _, rest, _ := strings.Cut(listener, "."); ks[rest].setting != nil {
			return fmt.Errorf("%.100q cannot be set for one listener: set %s for the whole broker", name, rest)
		}
	}
	names := sortedNames(ks)
	if _, onBroker := ks["node.id"]; onBroker {
		names = append(names, sortedNames(foreignByName)...)
	}
	closest, edits := nearest(name, names)
	if err := errUnimplemented(name); err != nil && edits > slip {
		return err
	}
	return fmt.Errorf("unknown setting %.100q: the nearest is %s", name, closest)
}

// nearest returns the first of the names that the fewest edits turn word into.
func nearest(word string, names []string) (closest string, edits int) {
	word = word[:min(len(word), longestName)]
	for i, name := range names {
		if d := distance(word, name); i == 0 || d < edits {
			closest, edits = name, d
		}
	}
	return closest, edits
}

// distance is the Levenshtein distance between the bytes of a and b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
