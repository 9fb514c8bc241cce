package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
)

// createPartitions answers CreatePartitions v0-3, once the new partitions are stored and served.
func (b *Broker) createPartitions(r *request, req *kmsg.CreatePartitionsRequest) *kmsg.CreatePartitionsResponse {
	topics, counts := distinctBy(req.Topics, func(t kmsg.CreatePartitionsRequestTopic) string { return t.Topic })
	errs := r.updateEach(len(topics), req.ValidateOnly, func(d *meta.Draft, i int) error {
		t := topics[i]
		if counts[t.Topic] > 1 {
			return errRepeatedTopic
		}
		var assignment [][]int32 // nil leaves the choice to the controller, and empty does not
		if t.Assignment != nil {
			assignment = make([][]int32, len(t.Assignment))
			for j, a := range t.Assignment {
				assignment[j] = a.Replicas
			}
		}
		return controller.CreatePartitions(d, b.settings, t.Topic, t.Count, assignment)
	})

	resp := req.ResponseKind().(*kmsg.CreatePartitionsResponse)
	for i, err := range errs {
		resp.Topics = append(resp.Topics, kmsg.CreatePartitionsResponseTopic{
			Topic: topics[i].Topic, ErrorCode: errorCode(err), ErrorMessage: errorMessage(err),
		})
	}
	return resp
}
