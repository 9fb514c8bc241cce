package broker

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/replication/rules"
)

// alterPartitionReassignments answers AlterPartitionReassignments v0-1, once the moves have begun.
func (b *Broker) alterPartitionReassignments(r *request, req *kmsg.AlterPartitionAssignmentsRequest) *kmsg.AlterPartitionAssignmentsResponse {
	type move struct {
		topic string
		kmsg.AlterPartitionAssignmentsRequestTopicPartition
	}
	var moves []move
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			moves = append(moves, move{t.Topic, p})
		}
	}
	trial := b.member.Image().Draft() // never stored
	errs := r.updateEach(len(moves), false, func(d *meta.Draft, i int) error {
		m := moves[i]
		id := partitionID(&d.Image, m.topic, m.Partition)
		if p, exists := d.Partition(id); exists && !req.AllowReplicationFactorChange && m.Replicas != nil && len(m.Replicas) != len(p.Target()) {
			// As in Kafka, any other fault of the move comes first.
			return cmp.Or(controller.Reassign(trial, id, m.Replicas), refusal.New(kerr.InvalidReplicationFactor,
				"the replication factor would go from %d to %d, which the request does not allow", len(p.Target()), len(m.Replicas)))
		}
		return controller.Reassign(d, id, m.Replicas)
	})

	resp := req.ResponseKind().(*kmsg.AlterPartitionAssignmentsResponse)
	resp.AllowReplicationFactorChange = req.AllowReplicationFactorChange
	resp.ErrorCode, resp.ErrorMessage = errorCode(r.noController), errorMessage(r.noController)
	for _, t := range req.Topics {
		out := kmsg.AlterPartitionAssignmentsResponseTopic{Topic: t.Topic}
		for i, p := range t.Partitions {
			out.Partitions = append(out.Partitions, kmsg.AlterPartitionAssignmentsResponseTopicPartition{
				Partition: p.Partition, ErrorCode: errorCode(errs[i]), ErrorMessage: errorMessage(errs[i]),
			})
		}
		resp.Topics, errs = append(resp.Topics, out), errs[len(t.Partitions):]
	}
	return resp
}

// partitionID names a partition as the controller does. An unknown topic gets an id that none has.
func partitionID(im *meta.Image, topic string, index int32) rules.ID {
	id := rules.ID{Partition: index}
	if t := im.Topic(topic); t != nil {
		id.Topic = t.ID
	}
	return id
}
