package group

import (
	"hash/fnv"
	"maps"
	"net/netip"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unique"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/group/assign"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/acl"
	"github.com/weir-mq/weir/internal/refusal"
)

// maxRegexSize bounds a regex's program, and so the time that matching a name can take.
const maxRegexSize = 40000

// A resolution is what a group's subscriptions come to, for one shape of the catalog.
type resolution struct {
	shape         int64
	subscriptions map[unique.Handle[string]]*assign.Subscription
	topics        map[meta.TopicID]int32 // of all members, with their sizes; nil once a member has changed
	// sight is a hash of which members may see which topics. One of them can lose a topic that the group keeps.
	sight int64
}

// resolve returns the resolution, and works out only the part that has changed.
func (g *consumerGroup) resolve() *resolution {
	catalog, old := g.catalog.Load(), g.resolved
	if old.shape != catalog.shape {
		old = resolution{}
	}
	if old.topics != nil {
		return &g.resolved
	}
	r := resolution{catalog.shape, map[unique.Handle[string]]*assign.Subscription{}, map[meta.TopicID]int32{}, 0}
	for _, m := range g.members {
		if r.subscriptions[m.subscription] != nil {
			continue
		}
		sub := old.subscriptions[m.subscription]
		if sub == nil {
			sub = catalog.subscription(m.topics, m.regex, m.client.subject())
		}
		r.subscriptions[m.subscription] = sub
		maps.Copy(r.topics, sub.Topics)
		if m.client.Principal != "" {
			for id := range sub.Topics {
				r.sight += hashOf([]byte(m.client.Principal+m.client.Host), id)
			}
		}
	}
	g.resolved = r
	return &g.resolved
}

// subscription returns the topics that have one of the names, or whose whole name matches and
// may be described by the member.
func (c *catalog) subscription(names []string, regex string, member acl.Subject) *assign.Subscription {
	topics := map[meta.TopicID]int32{}
	for _, name := range names {
		if t := c.Topic(name); t != nil {
			topics[t.ID] = int32(len(t.Partitions))
		}
	}
	if re, err := regexp.Compile(regex); regex != "" && err == nil { // checkRegex has let it in
		re.Longest()
		for t := range c.Topics() {
			if re.FindString(t.Name) == t.Name && c.authorizer.Allowed(member, acl.Topic, t.Name).Has(acl.Describe) {
				topics[t.ID] = int32(len(t.Partitions))
			}
		}
	}
	return &assign.Subscription{Topics: topics}
}

func (c Client) subject() acl.Subject {
	host, _ := netip.ParseAddr(strings.TrimPrefix(c.Host, "/"))
	return acl.Subject{Principal: c.Principal, Host: host}
}

func checkRegex(regex string) error {
	parsed, err := syntax.Parse(regex, syntax.Perl)
	if err != nil {
		return refusal.New(kerr.InvalidRegularExpression, "the subscription is not an RE2 expression: %.300v", err)
	}
	if regexSize(parsed) > maxRegexSize {
		return refusal.New(kerr.InvalidRegularExpression, "the subscription's expression is too complex")
	}
	return nil
}

// regexSize is about the instructions that an expression compiles to.
func regexSize(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += regexSize(sub)
	}
	if re.Op == syntax.OpRepeat {
		size *= max(re.Min, re.Max, 1)
	}
	return size
}

// hash changes when a subscribed topic comes, goes or grows, or is shown to or hidden from a member. It is 0 for no topics.
func (r *resolution) hash() int64 {
	sum := r.sight
	for id, partitions := range r.topics {
		sum += hashOf(kbin.AppendInt32(nil, partitions), id)
	}
	return sum
}

func hashOf(fact []byte, topic meta.TopicID) int64 {
	h := fnv.New64a()
	_, _ = h.Write(slices.Concat(fact, topic[:])) // it never fails
	return int64(h.Sum64())
}

func (g *consumerGroup) subscribesTo(topic string) bool {
	t := g.catalog.Load().Topic(topic)
	return t != nil && g.resolve().topics[t.ID] > 0
}
