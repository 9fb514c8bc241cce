package config

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/magiconair/properties"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/textfile"
)

// A Flag is a command-line flag that stands for one setting.
type Flag struct {
	Name    string
	Default string
	Usage   string
	Switch  bool // it needs no value: given alone, it means true
}

// Flags lists the settings that have a flag of their own.
func Flags() []Flag {
	var flags []Flag
	for _, s := range table {
		if s.flag == "" {
			continue
		}
		f := Flag{Name: s.flag, Default: strings.TrimPrefix(s.def, plaintext), Switch: s.rule.kind == kmsg.ConfigTypeBoolean}
		if value, ok := serveDefaults[s.name]; ok {
			f.Default = value
		}
		f.Usage, _, _ = strings.Cut(strings.TrimSuffix(s.doc, "."), ". ")
		if !f.Switch {
			f.Usage += ": " + s.rule.allows
		}
		flags = append(flags, f)
	}
	return flags
}

// Sources are the places that weir serve takes settings from, in rising precedence.
type Sources struct {
	File    string            // a properties file, or ""
	Environ []string          // as from os.Environ
	Set     Values            // from --set
	Flags   map[string]string // by Flag.Name, only those that were given
	Host    *Host             // nil unless a broker is to serve
}

// Loaded holds the valid settings that some Sources add up to.
type Loaded struct {
	Values   Values
	Broker   *Broker  // the values, parsed
	Warnings []string // about what is ignored

	origins map[string]string // by the names in Values
}

const (
	defaultOrigin = "default"
	maxFaults     = 20 // more are the sign of a file that holds no settings at all
)

var serveDefaults = Values{httpSetting: serveHTTP}

// Load merges the sources and validates the result. The error has a line for each bad value,
// which starts with where that value came from.
func Load(from Sources) (*Loaded, error) {
	l := &Loaded{Values: Values{}, origins: map[string]string{}}
	l.override(serveDefaults, func(string) string { return defaultOrigin })
	if from.File != "" {
		file, err := ReadProperties(from.File)
		if err != nil {
			return nil, err
		}
		l.override(file, func(string) string { return from.File })
	}
	if err := l.addVariables(from.Environ); err != nil {
		return nil, err
	}
	for name := range from.Set {
		if k, ok := brokerKeys[name]; ok && k.setting.secret() {
			return nil, fmt.Errorf("any user of this host can read a command line: give %s as %s, in the settings file, or by %[1]s.file", name, variable(name))
		}
	}
	l.override(from.Set, func(string) string { return "--set" })
	for _, s := range table {
		if value, ok := from.Flags[s.flag]; ok {
			l.override(Values{s.name: value}, func(string) string { return "--" + s.flag })
		}
	}
	faults := l.setAsideForeign()
	for _, name := range sortedNames(l.Values) {
		if len(faults) >= maxFaults {
			break
		}
		if err := brokerKeys.validate(Values{name: l.Values[name]}); err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", l.origins[name], err))
		}
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	if err := l.addHostDefaults(from.Host); err != nil {
		return nil, err
	}
	b, err := ParseBroker(l.Values)
	if err != nil {
		return nil, err
	}
	if _, given := l.Values["listeners"]; !given && !IsLoopback(b.Listeners[0].Advertise) {
		l.Warnings = append(l.Warnings, fmt.Sprintf("listeners is unset, so only this host can connect, though clients are sent to %s: "+
			"Kafka's default is every interface, and Weir's is %s", b.Listeners[0].Advertise, b.Listeners[0].Address))
	}
	l.Broker = b
	return l, nil
}

// override lays values over those loaded so far. A setting is replaced under
// all its names, so log.retention.hours in a flag beats log.retention.ms in the file.
func (l *Loaded) override(values Values, origin func(name string) string) {
	for name := range values {
		if k, ok := brokerKeys[name]; ok {
			for _, other := range k.setting.brokerKeys() {
				delete(l.Values, other.name)
			}
		} else if _, _, ok := cutListener(name); ok { // a listener's name may be in either case
			maps.DeleteFunc(l.Values, func(other, _ string) bool { return strings.EqualFold(other, name) })
		}
	}
	for name, value := range values {
		l.Values[name], l.origins[name] = value, origin(name)
	}
}

// ReadProperties reads a file in Java's format.
func ReadProperties(path string) (Values, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the settings file: %w", err)
	}
	file, err := (&properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}).LoadBytes([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file.Map(), nil
}

// An Effective value is what a setting comes to, and why.
type Effective struct {
	Name   string `json:"name"`
	Value  string `json:"value"`
	Origin string `json:"origin"`
}

// Effective lists every broker-level setting once, in the order of their names, and then those of single listeners.
func (l *Loaded) Effective() []Effective {
	var all []Effective
	for _, name := range sortedNames(brokerKeys) {
		s := brokerKeys[name].setting
		if name != s.name {
			continue
		}
		winner := layers{static: l.Values}.candidates(s)[0]
		e := Effective{name, winner.canonical, l.origins[winner.Name]}
		if winner.Source == kmsg.ConfigSourceDefaultConfig {
			e.Origin = defaultOrigin
			for _, p := range profilesIn(l.Values) {
				if value, ok := p.values[name]; ok {
					e.Value, e.Origin = value, p.setting+"="+p.name
				}
			}
		} else if winner.Name != name {
			e.Origin += " (" + winner.Name + ")"
		}
		if s.secret() && e.Value != "" {
			e.Value = "[hidden]"
		}
		all = append(all, e)
	}
	for _, name := range sortedNames(l.Values) {
		if _, _, ok := cutListener(name); ok {
			all = append(all, Effective{name, l.Values[name], l.origins[name]})
		}
	}
	return all
}
