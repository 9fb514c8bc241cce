package broker

import "github.com/twmb/franz-go/pkg/kmsg"

// offsetCommit answers OffsetCommit v0-10.
//
// Version 0, which Kafka kept in ZooKeeper, is a commit from a client that is no member.
func (b *Broker) offsetCommit(c *call, req *kmsg.OffsetCommitRequest) bool {
	return b.groups.CommitOffsets(c.Caller, req, c.answer)
}
