package broker

import "github.com/twmb/franz-go/pkg/kmsg"

// offsetDelete answers OffsetDelete v0.
func (b *Broker) offsetDelete(r *request, req *kmsg.OffsetDeleteRequest) *kmsg.OffsetDeleteResponse {
	return b.groups.DeleteOffsets(r.ctx, req)
}
