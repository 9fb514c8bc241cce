package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A foreign entry is some settings that Kafka has and Weir does not. Load ignores them and says so,
// unless that would mislead.
type foreign struct {
	names  string // with spaces between them; NAME.* stands for all that start so
	reason string // why they can be ignored

	// refuse, if set, picks the values that must stop the start. all has the other settings.
	refuse func(value string, all Values) bool
	when   string // the same in words
	advice string
}

// under puts a prefix before each of some names.
func under(prefix, names string) string {
	return prefix + strings.Join(strings.Fields(names), " "+prefix) + " "
}

// onlyAs makes the entry of settings that can be ignored only with the value that turns them off.
func onlyAs(harmless, names, advice string) foreign {
	f := foreign{names: names, reason: "what is turned off here is always off in Weir", when: "it is not empty", advice: advice}
	if harmless != "" {
		f.when = "it is not `" + harmless + "`"
	}
	f.refuse = func(value string, _ Values) bool { return !strings.EqualFold(value, harmless) }
	return f
}

func inCluster(all Values) bool { return strings.TrimSpace(all["zookeeper.connect"]) != "" }

var foreignByName = func() map[string]*foreign {
	byName := map[string]*foreign{}
	for i, f := range foreignTable {
		for name := range strings.FieldsSeq(f.names) {
			byName[name] = &foreignTable[i]
		}
	}
	return byName
}()

// findForeign returns nil for a name that is Weir's, or nobody's.
func findForeign(name string) *foreign {
	f := foreignByName[name]
	for i := 0; f == nil && i < min(len(name), longestName); i++ {
		if name[i] == '.' {
			f = foreignByName[name[:i]+".*"]
		}
	}
	return f
}

// setAsideForeign takes Kafka's own settings out of the values. It warns of those that can be ignored, and of
// Weir's that have no effect, in one line for each reason. It returns the refusals of the others.
func (l *Loaded) setAsideForeign() (refusals []error) {
	l.dropControllerListeners()
	ignored, all := map[string][]string{}, maps.Clone(l.Values)
	for _, name := range sortedNames(all) {
		if k, ok := brokerKeys[name]; ok && k.setting.inert() {
			reason := strings.ToLower(k.setting.doc[:1]) + strings.TrimSuffix(k.setting.doc[1:], ".")
			ignored[reason] = append(ignored[reason], name)
		}
		f := findForeign(name)
		if f == nil {
			continue
		}
		if delete(l.Values, name); f.refuse != nil && f.refuse(strings.TrimSpace(all[name]), all) {
			refusals = append(refusals, fmt.Errorf("%s: %s cannot be ignored: %s", l.origins[name], name, f.advice))
		} else {
			ignored[f.reason] = append(ignored[f.reason], name)
		}
	}
	for _, reason := range sortedNames(ignored) {
		l.Warnings = append(l.Warnings, fmt.Sprintf("ignoring %s: %s", strings.Join(ignored[reason], ", "), reason))
	}
	return refusals
}

// dropControllerListeners removes the listeners at which only Kafka's controllers are reached, and their own settings.
// To open one would give clients a port that nobody meant them to have.
func (l *Loaded) dropControllerListeners() {
	for setting := range strings.FieldsSeq(controllerListeners) {
		for _, listener := range SplitList(l.Values[setting]) {
			for _, list := range []string{"listeners", "advertised.listeners"} {
				if value, ok := l.Values[list]; ok {
					l.Values[list] = strings.Join(slices.DeleteFunc(SplitList(value), func(item string) bool {
						name, _ := cutName(item, "")
						return name != "" && strings.EqualFold(name, listener)
					}), ",")
				}
			}
			maps.DeleteFunc(l.Values, func(name, _ string) bool {
				return strings.HasPrefix(strings.ToLower(name), strings.ToLower(listenerPrefix+listener+"."))
			})
		}
	}
}

// errForeign is for where nothing can be ignored, since no warning would be seen. It is nil for a name that is not Kafka's.
func errForeign(name string) error {
	why := foreignTopicNames[name]
	if f := findForeign(name); f != nil {
		why = cmp.Or(f.advice, "remove it, since "+f.reason)
	}
	if why == "" {
		return nil
	}
	return fmt.Errorf("%.100s is a setting of Kafka's that Weir does not have: %s", name, why)
}
