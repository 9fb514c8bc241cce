//go:build e2e

package differential

import "github.com/twmb/franz-go/pkg/kmsg"

// highRate is a quota that no sequence comes near.
const highRate = 1e12

// playQuotas sets, lists and removes quotas.
func playQuotas(s *sequence) {
	s.run(100, s.alterQuotas, s.describeQuotas)
	for _, entry := range []kmsg.AlterClientQuotasRequestEntry{
		{Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "user"}}, Ops: []kmsg.AlterClientQuotasRequestEntryOp{{Key: "request_percentage", Value: 50}}},
		{Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "ip"}}, Ops: []kmsg.AlterClientQuotasRequestEntryOp{{Key: "connection_creation_rate", Value: 50}}},
	} {
		s.probe(&kmsg.AlterClientQuotasRequest{Version: 1, ValidateOnly: true, Entries: []kmsg.AlterClientQuotasRequestEntry{entry}})
	}
}

func (s *sequence) entityTypes() []string {
	return mostly(s, pick(s, []string{"user"}, []string{"client-id"}, []string{"user", "client-id"}, []string{"client-id", "user"}),
		nil, []string{"topic"}, []string{""}, []string{"user", "ip"})
}

// entityName is nil for the default.
func (s *sequence) entityName(entityType string) *string {
	if entityType == "ip" { // Kafka would look a name up
		return nil
	}
	return mostly(s, pick(s, nil, new(s.name("a")), new(s.name("b"))), new(""))
}

func (s *sequence) alterQuotas() {
	req := deal[kmsg.AlterClientQuotasRequest](s)
	var entry kmsg.AlterClientQuotasRequestEntry
	for _, entityType := range s.entityTypes() {
		entry.Entity = append(entry.Entity, kmsg.AlterClientQuotasRequestEntryEntity{Type: entityType, Name: s.entityName(entityType)})
	}
	for _, key := range mostly(s, pick(s, []string{"producer_byte_rate"}, []string{"consumer_byte_rate", "producer_byte_rate"}),
		nil, []string{"unheard_of"}, []string{"consumer_byte_rate", "consumer_byte_rate"}) {
		entry.Ops = append(entry.Ops, kmsg.AlterClientQuotasRequestEntryOp{
			Key: key, Value: mostly(s, highRate+float64(s.IntN(9)), 0, -1, highRate+0.5, 1e30), Remove: s.oneIn(4) && key != "unheard_of",
		})
	}
	req.ValidateOnly, req.Entries = s.oneIn(5), append(req.Entries, entry)
	s.probe(req)
}

func (s *sequence) describeQuotas() {
	req := deal[kmsg.DescribeClientQuotasRequest](s)
	for _, entityType := range mostly(s, s.entityTypes(), nil, []string{"ip"}, []string{"user", "user"}) {
		c := kmsg.DescribeClientQuotasRequestComponent{EntityType: entityType, Match: s.entityName(entityType)}
		if c.Match == nil {
			c.MatchType = pick(s, kmsg.QuotasMatchTypeDefault, kmsg.QuotasMatchTypeAny)
		}
		c.MatchType = mostly(s, c.MatchType, 0, 1, 2, 3)
		req.Components = append(req.Components, c)
	}
	req.Strict = s.oneIn(2)
	s.probe(req)
}
