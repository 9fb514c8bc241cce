package config

import (
	"fmt"
	"regexp"
	"strings"
)

const variablePrefix = "WEIR_"

// variable returns the environment variable for a setting's or a flag's name.
func variable(name string) string {
	return variablePrefix + strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(name))
}

// dotted returns the setting's name for which a variable would stand.
func dotted(variable string) string {
	return strings.ToLower(strings.ReplaceAll(variable[len(variablePrefix):], "_", "."))
}

// addVariables applies the variables that are named for a setting, then those
// named for a flag. An empty variable counts as unset.
func (l *Loaded) addVariables(environ []string) error {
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
	for name := range env {
		if setting := listenerSetting(name); setting != "" {
			take(bySetting, setting, setting)
		} else if setting = dotted(name); findForeign(setting) != nil && !ofKubernetes.MatchString(name) {
			take(bySetting, setting, setting)
		}
	}
	l.override(bySetting, variable)
	l.override(byFlag, func(name string) string { return variable(brokerKeys[name].setting.flag) })

	for _, name := range sortedNames(env) {
		if known[name] || ofKubernetes.MatchString(name) {
			continue
		}
		// A security setting is never ignored.
		if setting := dotted(name); errUnimplemented(setting) != nil {
			return fmt.Errorf("%s: %w", name, brokerKeys.unknown(setting))
		}
		l.warnOfNearMiss(name, known)
	}
	return nil
}

// ofKubernetes matches the variables that it sets for a service whose name starts with weir.
var ofKubernetes = regexp.MustCompile(`_(PORT|SERVICE_HOST)(_|$)`)

// listenerSetting returns the name for which a variable stands, if that is one listener's setting.
func listenerSetting(name string) string {
	rest, prefixed := strings.CutPrefix(name, variable(listenerPrefix))
	for _, s := range table {
		if listener, ok := strings.CutSuffix(rest, "_"+variable(s.name)[len(variablePrefix):]); ok && prefixed && s.listener != nil {
			return listenerPrefix + strings.ToLower(listener) + "." + s.name
		}
	}
	return ""
}

// warnOfNearMiss reports an unknown variable only if it resembles a known one.
// Other programs use the prefix too: Kubernetes sets WEIR_PORT for a service
// named weir.
func (l *Loaded) warnOfNearMiss(name string, known map[string]bool) {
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
