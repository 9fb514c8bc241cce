//go:build e2e

package differential

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A difference is one place where two answers disagree.
type difference struct {
	field       string   // such as Fetch.Topics.Partitions.ErrorCode
	keys        []string // of the list entries that lead to it
	kafka, weir any      // nil where one has no such entry, or closed the connection
	// kafkaIn and weirIn are the structs that hold the field.
	kafkaIn, weirIn any
}

func (d difference) String() string {
	return fmt.Sprintf("%s %.60q: Kafka has %.400s, Weir has %.400s", d.field, d.keys, show(d.kafka), show(d.weir))
}

func lines(found []difference) string {
	var text strings.Builder
	for _, d := range found {
		fmt.Fprintln(&text, d)
	}
	return text.String()
}

var (
	// prose is for people to read. Kafka itself gives null, "" or a text for the same outcome.
	prose = []string{"ErrorMessage", "Documentation"}
	// places tell of a broker's folder and disk. They need only agree on being set.
	places = []string{"TotalBytes", "UsableBytes"}
	// ordered are the lists whose order has a meaning. Any other is a set.
	ordered = []string{"Replicas", "ConfigSynonyms", "ErrorRecords", "OldStyleOffsets", "RecordBatches", "Records", "Headers"}
	// identifying are the fields that tell the entries of a set apart. The first that is set counts.
	identifying = []string{
		"Topic", "TopicID", "Partition", "Group", "GroupID", "TransactionalID", "MemberID", "InstanceID", "FirstOffset", "ProducerID",
		"ResourceName", "Name", "Key", "ApiKey", "NodeID", "User", "Mechanism",
	}
)

// started divides the times that scenarios make up, which are earlier, from clock readings.
var started = time.Now()

func isClockReading(v any) bool {
	ms, ok := v.(int64)
	return ok && started.UnixMilli() <= ms && ms <= time.Now().UnixMilli()
}

// A comparer finds the differences between one sequence's answers.
type comparer struct {
	prefix string // of the sequence's names
	ids    idMap
	ports  map[any]any // Weir's, by Kafka's
	found  []difference
}

func (c *comparer) compare(key int16, kafka, weir kmsg.Response) []difference {
	c.found = nil
	c.values(difference{field: kmsg.NameForKey(key)}, reflect.ValueOf(canonical(kafka)), reflect.ValueOf(canonical(weir)))
	return c.found
}

func (c *comparer) values(at difference, kafka, weir reflect.Value) {
	kafka, weir = reflect.Indirect(kafka), reflect.Indirect(weir)
	at.kafka, at.weir = valueOf(kafka), valueOf(weir)
	field := at.field[strings.LastIndex(at.field, ".")+1:]
	same := true
	switch {
	case slices.Contains(prose, field):
	case kafka.IsValid() && weir.IsValid() && isList(kafka) && kafka.Len()+weir.Len() > 0:
		c.lists(at, slices.Contains(ordered, field), kafka, weir)
	case at.kafka == nil || at.weir == nil:
		same = at.kafka == nil && at.weir == nil
	case kafka.Kind() == reflect.Struct && field != "UnknownTags":
		for f, value := range kafka.Fields() {
			c.values(difference{field: at.field + "." + f.Name, keys: at.keys, kafkaIn: at.kafka, weirIn: at.weir}, value, weir.FieldByIndex(f.Index))
		}
	case field == "RecordBatches", at.field == "ShareFetch.Topics.Partitions.Records":
		kafkas, _ := decodeBatches(kafka.Bytes()) // Kafka may end with part of a batch
		weirs, err := decodeBatches(weir.Bytes())
		same = err == nil
		c.lists(at, true, reflect.ValueOf(kafkas), reflect.ValueOf(weirs))
	case isID(field, kafka):
		same = c.ids.pair(at.kafka, at.weir)
	case field == "Port" && c.ports[at.kafka] != nil:
		same = at.weir == c.ports[at.kafka]
	case slices.Contains(places, field):
		same = kafka.IsZero() == weir.IsZero() && (at.kafka == int64(-1)) == (at.weir == int64(-1))
	case isClockReading(at.kafka):
		same = isClockReading(at.weir)
	default:
		same = reflect.DeepEqual(at.kafka, at.weir)
	}
	if !same {
		c.found = append(c.found, at)
	}
}

// valueOf returns nil for the protocol's null.
func valueOf(v reflect.Value) any {
	if !v.IsValid() || v.Kind() == reflect.Slice && v.IsNil() {
		return nil
	}
	return v.Interface()
}

func (c *comparer) lists(at difference, inOrder bool, kafka, weir reflect.Value) {
	kafkas := c.entries(kafka, inOrder, func(v id) id {
		if c.ids.toWeir[v] == nil {
			return nil
		}
		return v
	})
	weirs := c.entries(weir, inOrder, func(v id) id { return c.ids.toKafka[v] })
	both := maps.Clone(kafkas)
	maps.Copy(both, weirs)
	for _, key := range slices.Sorted(maps.Keys(both)) {
		entry := at
		entry.keys = append(slices.Clone(at.keys), key)
		c.values(entry, kafkas[key], weirs[key])
	}
}

// entries gives each entry of a list a key under which to find its counterpart, and leaves out those
// of other sequences. known returns Kafka's form of an id, or nil for a new one.
func (c *comparer) entries(list reflect.Value, inOrder bool, known func(id) id) map[string]reflect.Value {
	byKey := map[string]reflect.Value{}
	for i := range list.Len() {
		key := fmt.Sprint(i)
		if !inOrder {
			key = keyOf(list.Index(i), known)
		}
		if strings.HasPrefix(key, sequenceMark) && !strings.HasPrefix(key, c.prefix) {
			continue
		}
		for byKey[key].IsValid() {
			key += " again"
		}
		byKey[key] = list.Index(i)
	}
	return byKey
}

func keyOf(entry reflect.Value, known func(id) id) string {
	if entry.Kind() != reflect.Struct {
		return fmt.Sprint(entry)
	}
	switch e := entry.Interface().(type) { // these take several fields to tell apart
	case kmsg.DescribeACLsResponseResource:
		return fmt.Sprint(e.ResourceType, e.ResourcePatternType, e.ResourceName)
	case kmsg.DescribeACLsResponseResourceACL:
		return show(e)
	case kmsg.DeleteACLsResponseResultMatchingACL:
		e.ErrorMessage = nil
		return show(e)
	case kmsg.DescribeClientQuotasResponseEntry:
		return show(slices.SortedFunc(slices.Values(e.Entity), func(a, b kmsg.DescribeClientQuotasResponseEntryEntity) int { return strings.Compare(a.Type, b.Type) }))
	case kmsg.DescribeClientQuotasResponseEntryEntity, kmsg.AlterClientQuotasResponseEntryEntity:
		return show(e)
	}
	for _, field := range identifying {
		switch v := reflect.Indirect(entry.FieldByName(field)); {
		case !v.IsValid() || v.IsZero() && !v.CanInt():
		case isID(field, v):
			return fmt.Sprint(known(v.Interface()))
		default:
			return fmt.Sprint(v)
		}
	}
	return ""
}
