package broker

import (
	"cmp"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/acl"
	"github.com/weir-mq/weir/internal/quota"
	"github.com/weir-mq/weir/internal/refusal"
)

// The types of entity. Kafka's third has a rate of new connections, which Weir does not.
const (
	userEntity, clientEntity, ipEntity = "user", "client-id", "ip"
)

// sideOf returns the side of an entity that has a type, or nil.
func sideOf(e *quota.Entity, entityType string) *quota.Name {
	return map[string]*quota.Name{userEntity: &e.User, clientEntity: &e.ClientID}[entityType]
}

// describeClientQuotas answers DescribeClientQuotas v0-1.
func (b *Broker) describeClientQuotas(_ *request, req *kmsg.DescribeClientQuotasRequest) *kmsg.DescribeClientQuotasResponse {
	resp := req.ResponseKind().(*kmsg.DescribeClientQuotasResponse)
	if err := checkQuotaFilter(req.Components); err != nil {
		resp.ErrorCode, resp.ErrorMessage = errorCode(err), errorMessage(err)
		return resp
	}
	resp.Entries = []kmsg.DescribeClientQuotasResponseEntry{}
	all := b.image().Security().Quotas
	for _, e := range slices.SortedFunc(maps.Keys(all), func(a, b quota.Entity) int {
		return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.ClientID, b.ClientID))
	}) {
		var out kmsg.DescribeClientQuotasResponseEntry
		for _, entityType := range []string{userEntity, clientEntity} {
			if name := *sideOf(&e, entityType); name != "" {
				out.Entity = append(out.Entity, kmsg.DescribeClientQuotasResponseEntryEntity{Type: entityType, Name: name.Own()})
			}
		}
		for _, key := range slices.Sorted(maps.Keys(all[e])) {
			out.Values = append(out.Values, kmsg.DescribeClientQuotasResponseEntryValue{Key: string(key), Value: all[e][key]})
		}
		if (!req.Strict || len(out.Entity) == len(req.Components)) && !slices.ContainsFunc(req.Components, func(c kmsg.DescribeClientQuotasRequestComponent) bool {
			side := sideOf(&e, c.EntityType)
			return side == nil || *side == "" || c.MatchType != kmsg.QuotasMatchTypeAny && *side != quota.NameOf(c.Match)
		}) {
			resp.Entries = append(resp.Entries, out)
		}
	}
	return resp
}

func checkQuotaFilter(components []kmsg.DescribeClientQuotasRequestComponent) error {
	seen := map[string]bool{}
	for _, c := range components {
		switch {
		case c.EntityType != "" && c.EntityType != ipEntity && sideOf(new(quota.Entity), c.EntityType) == nil:
			return refusal.New(kerr.UnsupportedVersion, "there is no entity type %.100q", c.EntityType)
		case c.EntityType == "" || seen[c.EntityType], c.MatchType < 0 || c.MatchType > kmsg.QuotasMatchTypeAny, (c.MatchType == kmsg.QuotasMatchTypeExact) != (c.Match != nil):
			return refusal.New(kerr.InvalidRequest, "a filter names each type of entity once, with a name only for an exact match")
		}
		seen[c.EntityType] = true
	}
	if seen[ipEntity] && len(seen) > 1 {
		return refusal.New(kerr.InvalidRequest, "a filter cannot name an address beside a user or a client-id")
	}
	return nil
}

// alterClientQuotas answers AlterClientQuotas v0-1, once every live broker applies them.
func (b *Broker) alterClientQuotas(r *request, req *kmsg.AlterClientQuotasRequest) *kmsg.AlterClientQuotasResponse {
	resp := req.ResponseKind().(*kmsg.AlterClientQuotasResponse)
	for i, err := range r.updateEach(len(req.Entries), req.ValidateOnly, func(d *meta.Draft, i int) error { return alterQuotas(d, &req.Entries[i]) }) {
		out := kmsg.AlterClientQuotasResponseEntry{ErrorCode: errorCode(err), ErrorMessage: errorMessage(err)}
		for _, side := range req.Entries[i].Entity {
			out.Entity = append(out.Entity, kmsg.AlterClientQuotasResponseEntryEntity{Type: side.Type, Name: side.Name})
		}
		resp.Entries = append(resp.Entries, out)
	}
	return resp
}

var errBadEntity = refusal.New(kerr.InvalidRequest,
	"a quota is for a user, a client-id or both, with names of 1 to %d bytes; for addresses there is max.connections.per.ip", acl.MaxNameBytes)

func alterQuotas(d *meta.Draft, entry *kmsg.AlterClientQuotasRequestEntry) error {
	var e quota.Entity
	for _, given := range entry.Entity {
		side := sideOf(&e, given.Type)
		if name := given.Name; side == nil || *side != "" || name != nil && (*name == "" || len(*name) > acl.MaxNameBytes || !utf8.ValidString(*name)) {
			return errBadEntity
		}
		*side = quota.NameOf(given.Name)
	}
	if len(entry.Entity) == 0 {
		return errBadEntity
	}
	changes := map[quota.Key]*float64{}
	for _, op := range entry.Ops {
		if _, repeated := changes[quota.Key(op.Key)]; repeated {
			return refusal.New(kerr.InvalidRequest, "the request changes %.100q more than once", op.Key)
		}
		if changes[quota.Key(op.Key)] = &op.Value; op.Remove {
			changes[quota.Key(op.Key)] = nil
		}
	}
	return controller.AlterQuotas(d, e, changes)
}
