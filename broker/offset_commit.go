package broker

import "github.com/twmb/franz-go/pkg/kmsg"

// offsetCommit answers OffsetCommit v0-10.
//
// Version 0, which Kafka kept in ZooKeeper, is a commit from a client that is no member.
func (b *Broker) offsetCommit(r *request, req *kmsg.OffsetCommitRequest) *kmsg.OffsetCommitResponse {
	return b.groups.CommitOffsets(r.ctx, req)
}
