package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/acl"
)

// ServeWithAGap serves a user's request that its guard lets through, and calls gap between that and its handler.
func (b *Broker) ServeWithAGap(user string, req kmsg.Request, gap func()) kmsg.Response {
	row, a := apiByKey[req.Key()], &access{Subject: acl.Subject{Principal: acl.UserPrefix + user}, broker: b}
	a.follow()
	r := row.guard(a, req)
	gap()
	resp := row.handle(b, &request{ctx: b.ctx, access: a}, req)
	r.amend(resp)
	return resp
}
