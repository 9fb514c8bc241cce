package broker

import (
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/acl"
	"github.com/weir-mq/weir/internal/refusal"
)

// maxACLFilters bounds the work of one request, each of whose filters meets every ACL.
const maxACLFilters = 1000

var (
	errSecurityOff    = refusal.New(kerr.SecurityDisabled, "ACLs are off until a listener has SASL or mutual TLS, or authorizer.class.name is set")
	errTooManyFilters = refusal.New(kerr.InvalidRequest, "one request may have %d filters", maxACLFilters)
)

// describeACLs answers DescribeAcls v1-3.
func (b *Broker) describeACLs(_ *request, req *kmsg.DescribeACLsRequest) *kmsg.DescribeACLsResponse {
	resp := req.ResponseKind().(*kmsg.DescribeACLsResponse)
	found, err := b.selectACLs(b.image(), acl.Filter{
		ResourceType: req.ResourceType, ResourceName: req.ResourceName, ResourcePatternType: req.ResourcePatternType,
		Principal: req.Principal, Host: req.Host, Operation: req.Operation, PermissionType: req.PermissionType,
	})
	resp.ErrorCode, resp.ErrorMessage = errorCode(err), errorMessage(err)
	for _, p := range sortedPatterns(found) {
		out := kmsg.DescribeACLsResponseResource{ResourceType: p.Kind, ResourceName: p.Name, ResourcePatternType: p.Match}
		for _, e := range found[p] {
			out.ACLs = append(out.ACLs, kmsg.DescribeACLsResponseResourceACL{Principal: e.Principal, Host: e.Host, Operation: e.Operation, PermissionType: e.Permission})
		}
		resp.Resources = append(resp.Resources, out)
	}
	return resp
}

// createACLs answers CreateAcls v1-3, once every live broker applies them.
func (b *Broker) createACLs(r *request, req *kmsg.CreateACLsRequest) *kmsg.CreateACLsResponse {
	resp := req.ResponseKind().(*kmsg.CreateACLsResponse)
	for _, err := range r.updateEach(len(req.Creations), false, func(d *meta.Draft, i int) error {
		if !b.settings.Security.On {
			return errSecurityOff
		}
		c := &req.Creations[i]
		return controller.AddACL(d, acl.Pattern{Kind: c.ResourceType, Name: c.ResourceName, Match: c.ResourcePatternType},
			acl.Entry{Principal: c.Principal, Host: c.Host, Operation: c.Operation, Permission: c.PermissionType})
	}) {
		resp.Results = append(resp.Results, kmsg.CreateACLsResponseResult{ErrorCode: errorCode(err), ErrorMessage: errorMessage(err)})
	}
	return resp
}

// deleteACLs answers DeleteAcls v1-3. Unlike Kafka, it lists an ACL only under the first filter that selects it.
func (b *Broker) deleteACLs(r *request, req *kmsg.DeleteACLsRequest) *kmsg.DeleteACLsResponse {
	resp, found := req.ResponseKind().(*kmsg.DeleteACLsResponse), make([]acl.Table, len(req.Filters))
	for i, err := range r.updateEach(len(req.Filters), false, func(d *meta.Draft, i int) (err error) {
		if len(req.Filters) > maxACLFilters {
			return errTooManyFilters
		}
		found[i], err = b.selectACLs(&d.Image, acl.Filter(req.Filters[i]))
		controller.RemoveACLs(d, found[i])
		return err
	}) {
		out := kmsg.DeleteACLsResponseResult{ErrorCode: errorCode(err), ErrorMessage: errorMessage(err)}
		if err != nil {
			found[i] = nil
		}
		for _, p := range sortedPatterns(found[i]) {
			for _, e := range found[i][p] {
				out.MatchingACLs = append(out.MatchingACLs, kmsg.DeleteACLsResponseResultMatchingACL{
					ResourceType: p.Kind, ResourceName: p.Name, ResourcePatternType: p.Match,
					Principal: e.Principal, Host: e.Host, Operation: e.Operation, PermissionType: e.Permission,
				})
			}
		}
		resp.Results = append(resp.Results, out)
	}
	return resp
}

func (b *Broker) selectACLs(im *meta.Image, filter acl.Filter) (acl.Table, error) {
	if !b.settings.Security.On {
		return nil, errSecurityOff
	}
	if err := filter.Check(); err != nil {
		return nil, refusal.New(kerr.InvalidRequest, "%v", err)
	}
	found := acl.Table{}
	for p, entries := range im.Security().ACLs {
		for _, e := range entries {
			if filter.Selects(p, e) {
				found[p] = append(found[p], e)
			}
		}
	}
	return found, nil
}

func sortedPatterns(t acl.Table) []acl.Pattern {
	return slices.SortedFunc(maps.Keys(t), func(a, b acl.Pattern) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Match, b.Match))
	})
}
