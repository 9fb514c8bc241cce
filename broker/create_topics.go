package broker

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/refusal"
)

// maxTopicsAtOnce bounds the reply, which describes all settings of each topic. Kafka's limit is
// as many partitions.
const maxTopicsAtOnce = 10_000

var errTooManyTopics = refusal.New(kerr.PolicyViolation, "one request may create %d topics", maxTopicsAtOnce)

// createTopics answers CreateTopics v0-7.
//
// It answers once the topics are stored and served. Unlike Kafka, it does so whatever the request's
// timeout.
func (b *Broker) createTopics(r *request, req *kmsg.CreateTopicsRequest) *kmsg.CreateTopicsResponse {
	topics, counts := distinctBy(req.Topics, func(t kmsg.CreateTopicsRequestTopic) string { return t.Topic })
	created := make([]*meta.Topic, len(topics))
	errs := r.updateEach(len(topics), req.ValidateOnly, func(d *meta.Draft, i int) error {
		switch {
		case len(topics) > maxTopicsAtOnce:
			return errTooManyTopics
		case counts[topics[i].Topic] > 1:
			return errRepeatedTopic
		}
		spec, err := topicSpec(topics[i])
		if err == nil {
			created[i], err = controller.CreateTopic(d, b.settings, spec)
		}
		return err
	})

	resp := req.ResponseKind().(*kmsg.CreateTopicsResponse)
	for i, err := range errs {
		out := kmsg.NewCreateTopicsResponseTopic()
		out.Topic, out.ErrorCode, out.ErrorMessage = topics[i].Topic, errorCode(err), errorMessage(err)
		out.Configs = []kmsg.CreateTopicsResponseTopicConfig{} // never null, as in Kafka
		if t := created[i]; err == nil && req.Version >= 5 {
			out.TopicID = t.ID
			out.NumPartitions, out.ReplicationFactor = int32(len(t.Partitions)), int16(len(t.Partitions[0].Replicas))
			for _, s := range b.describeTopic(b.image(), t) {
				if given, ok := t.Settings[s.Name]; ok {
					s.Value = given // here Kafka keeps the request's spelling
				}
				out.Configs = append(out.Configs, kmsg.CreateTopicsResponseTopicConfig{
					Name: s.Name, Value: new(s.Value), ReadOnly: s.ReadOnly, Source: int8(s.Source),
				})
			}
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}

func topicSpec(t kmsg.CreateTopicsRequestTopic) (controller.TopicSpec, error) {
	spec := controller.TopicSpec{
		ID: controller.NewTopicID(), Name: t.Topic, Partitions: t.NumPartitions, ReplicationFactor: t.ReplicationFactor,
		Assignment: make([][]int32, len(t.ReplicaAssignment)), Settings: config.Values{},
	}
	for _, c := range t.Configs {
		if c.Value == nil {
			return spec, refusal.New(kerr.InvalidConfig, "setting %.255q has no value", c.Name)
		}
		spec.Settings[c.Name] = *c.Value
	}
	slices.SortFunc(t.ReplicaAssignment, func(a, b kmsg.CreateTopicsRequestTopicReplicaAssignment) int {
		return cmp.Compare(a.Partition, b.Partition)
	})
	for i, a := range t.ReplicaAssignment {
		if int(a.Partition) != i {
			return spec, refusal.New(kerr.InvalidReplicaAssignment, "the assignment must name each partition from 0 to %d once", len(spec.Assignment)-1)
		}
		spec.Assignment[i] = a.Replicas
	}
	return spec, keepCompacted(spec.Name, spec.Settings)
}

var errRepeatedTopic = refusal.New(kerr.InvalidRequest, "the request names this topic more than once")

// distinctBy returns the first of the items with each key, in order, and how many had that key.
func distinctBy[T any, K comparable](items []T, key func(T) K) (firsts []T, counts map[K]int) {
	counts = map[K]int{}
	for _, item := range items {
		k := key(item)
		if counts[k]++; counts[k] == 1 {
			firsts = append(firsts, item)
		}
	}
	return firsts, counts
}
