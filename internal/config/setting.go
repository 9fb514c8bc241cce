package config

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A setting is one entry of the table.
type setting struct {
	topicName string    // its name on a topic, if it has one; that makes name dynamic
	groupName string    // its name on a group, if it has one
	name      string    // its name on a broker, if it has one
	synonyms  []synonym // other broker-level names, in falling precedence after name
	flag      string    // its flag of weir serve, if it has one
	rule      rule
	def       string
	// fitted, if set, gives the default for so many replicas. def is then 0, which no user can set.
	fitted func(replicas int) int
	live   bool // it has no topicName, but can be changed while the broker runs all the same
	doc    string

	low, high *setting // the broker's bounds on the value of a group, if it has any
	isBound   bool     // it is one of those

	// One of these gives the destination that assign fills. A setting with
	// none is accepted and described, but has no effect.
	broker   func(*Broker) any
	topic    func(*Topic) any
	group    func(*Group) any
	listener func(*Listener) any // each listener can have a value of its own
}

// A synonym is a static name for a setting, perhaps in a coarser unit.
type synonym struct {
	name  string
	scale int64 // how many of the setting's units make one of the synonym's
}

const (
	same    = 1
	minutes = 60 * 1000
	hours   = 60 * minutes
)

// A key is one of the names by which a setting can be given.
type key struct {
	synonym
	setting *setting
}

type keys map[string]key

var (
	table                            = slices.Concat(brokerTable, securityTable, groupTable, perGroupTable, transactionTable, shareTable, cleanerTable, searchTable, diskTable, topicTable)
	brokerKeys, topicKeys, groupKeys = indexTable()
)

func indexTable() (broker, topic, group keys) {
	broker, topic, group = keys{}, keys{}, keys{}
	for _, s := range table {
		if s.topicName != "" {
			topic[s.topicName] = key{synonym{s.topicName, same}, s}
		}
		if s.groupName != "" {
			group[s.groupName] = key{synonym{s.groupName, same}, s}
		}
		for _, k := range s.brokerKeys() {
			broker[k.name] = k
		}
	}
	return broker, topic, group
}

// brokerKeys lists the setting's broker-level names in falling precedence.
func (s *setting) brokerKeys() []key {
	if s.name == "" {
		return nil
	}
	all := []key{{synonym{s.name, same}, s}}
	for _, other := range s.synonyms {
		all = append(all, key{other, s})
	}
	return all
}

func (s *setting) inert() bool {
	return s.broker == nil && s.topic == nil && s.group == nil && s.listener == nil && !s.isBound
}

func (s *setting) secret() bool { return s.rule.kind == kmsg.ConfigTypePassword }

func (k key) dynamic() bool {
	return (k.setting.topicName != "" || k.setting.live) && k.name == k.setting.name
}

// canonical checks a value given under this key, and returns it in the
// setting's own unit and spelling.
func (k key) canonical(value string) (string, error) {
	value = strings.TrimSpace(value)
	if k.scale != same {
		n, err := strconv.ParseInt(value, 10, 32)
		if err != nil {
			return "", fmt.Errorf("must be a whole number up to %d", math.MaxInt32)
		}
		value = strconv.FormatInt(max(n*k.scale, -1), 10)
	}
	return k.setting.rule.check(value)
}

// find also knows the names that are one listener's alone.
func (ks keys) find(name string) (key, bool) {
	if _, k, ok := cutListener(name); ok {
		name = k.name
	}
	k, ok := ks[name]
	return k, ok
}

// validate returns the first fault among values, in the order of their names.
func (ks keys) validate(values Values) error {
	for _, name := range sortedNames(values) {
		k, ok := ks.find(name)
		if !ok {
			return ks.unknown(name)
		}
		if _, err := k.canonical(values[name]); err != nil && k.setting.secret() {
			return fmt.Errorf("invalid value for %s: %w", name, err)
		} else if err != nil {
			return fmt.Errorf("invalid value %.100q for %s: %w", values[name], name, err)
		}
	}
	return nil
}

// assign stores a canonical value, which therefore parses, in a destination.
func assign(destination any, value string) {
	n, _ := strconv.ParseInt(value, 10, 64)
	switch d := destination.(type) {
	case *string:
		*d = value
	case *[]string:
		*d = SplitList(value)
	case *bool:
		*d = value == "true"
	case *int:
		*d = int(n)
	case *int16:
		*d = int16(n)
	case *int32:
		*d = int32(n)
	case *int64:
		*d = n
	case *time.Duration:
		*d = time.Duration(min(max(n, 0), math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
	case func(string):
		d(value)
	default:
		panic(fmt.Sprintf("config: the table names a destination of type %T", d))
	}
}

// layers are the places that a value can come from, in falling precedence.
type layers struct {
	own, broker, cluster, static Values // the first is a topic's or a group's
	replicas                     int    // for fitted defaults, which stay 0 without it
}

// A candidate is a value that some layer offers for a setting.
type candidate struct {
	Synonym
	canonical string
}

// candidates lists what the layers offer for s, the winner first and the
// default last. Invalid values, which validation keeps out, are passed over.
func (l layers) candidates(s *setting) []candidate {
	var found []candidate
	look := func(in Values, k key, source kmsg.ConfigSource) {
		if given, ok := in[k.name]; ok {
			if value, err := k.canonical(given); err == nil {
				found = append(found, candidate{Synonym{k.name, strings.TrimSpace(given), source}, value})
			}
		}
	}
	name := s.name
	if s.topicName != "" {
		look(l.own, topicKeys[s.topicName], kmsg.ConfigSourceDynamicTopicConfig)
	} else if s.groupName != "" {
		look(l.own, groupKeys[s.groupName], kmsg.ConfigSourceGroupConfig)
	}
	if name == "" {
		name = s.topicName + s.groupName
	} else if k := brokerKeys[name]; k.dynamic() {
		look(l.broker, k, kmsg.ConfigSourceDynamicBrokerConfig)
		look(l.cluster, k, kmsg.ConfigSourceDynamicDefaultBrokerConfig)
	}
	for _, k := range s.brokerKeys() {
		look(l.static, k, kmsg.ConfigSourceStaticBrokerConfig)
	}
	def := s.def
	if s.fitted != nil && l.replicas > 0 {
		def = strconv.Itoa(s.fitted(l.replicas))
	}
	return append(found, candidate{Synonym{name, def, kmsg.ConfigSourceDefaultConfig}, def})
}

func (l layers) value(s *setting) string { return l.candidates(s)[0].canonical }

func sortedNames[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
