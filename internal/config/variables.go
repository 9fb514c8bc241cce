package config

import (
	"fmt"
	"strings"
)

const variablePrefix = "WEIR_"

// variable returns the environment variable for a setting's or a flag's name.
func variable(name string) string {
	return variablePrefix + strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(name))
}

// addVariables applies the variables that are named for a setting, then those
// named for a flag. An empty variable counts as unset.
func (l *Loaded) addVariables(environ []string) {
	env := map[string]string{}
	for _, entry := range environ {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, variablePrefix) && value != "" {
			env[name] = value
		}
	}
	known := map[string]bool{}
	bySetting, byFlag := Values{}, Values{}
	take := func(into Values, name, spelling string) {
		known[variable(spelling)] = true
		if value, ok := env[variable(spelling)]; ok {
			into[name] = value
		}
	}
	for name, k := range brokerKeys {
		take(bySetting, name, name)
		if k.setting.flag != "" {
			take(byFlag, k.setting.name, k.setting.flag)
		}
	}
	l.override(bySetting, variable)
	l.override(byFlag, func(name string) string { return variable(brokerKeys[name].setting.flag) })

	for _, name := range sortedNames(env) {
		if !known[name] {
			l.warnOfNearMiss(name, known)
		}
	}
}

// warnOfNearMiss reports an unknown variable only if it resembles a known one.
// Other programs use the prefix too: Kubernetes sets WEIR_PORT for a service
// named weir.
func (l *Loaded) warnOfNearMiss(name string, known map[string]bool) {
	const slip = 2 // edits
	meant, edits := nearest(strings.ToUpper(name), sortedNames(known))
	for topicName, k := range topicKeys {
		if variable(topicName) == name && k.setting.name != "" {
			meant, edits = variable(k.setting.name), 0
		}
	}
	if edits <= slip {
		l.Warnings = append(l.Warnings, fmt.Sprintf("%s is not a setting and is ignored: did you mean %s?", name, meant))
	}
}
