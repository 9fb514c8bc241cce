package broker

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/refusal"
)

// deleteTopics answers DeleteTopics v0-6, once the topics are gone from the metadata. Each broker
// deletes its data when it sees the removal.
func (b *Broker) deleteTopics(r *request, req *kmsg.DeleteTopicsRequest) *kmsg.DeleteTopicsResponse {
	for _, name := range req.TopicNames {
		req.Topics = append(req.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	topics, counts := distinctBy(req.Topics, deletionOf)
	found := make([]*meta.Topic, len(topics))
	errs := make([]error, len(topics))
	err := b.checkDeletionEnabled(req.Version)
	if err == nil {
		err = r.update(func(d *meta.Draft) error {
			// All are looked up first, because one topic may be given by name and again by id.
			mentions := map[*meta.Topic]int{}
			for i, t := range topics {
				found[i], errs[i] = deletionOf(t).find(&d.Image)
				mentions[found[i]] += counts[deletionOf(t)]
			}
			for i, t := range found {
				switch {
				case counts[deletionOf(topics[i])] > 1 || t != nil && mentions[t] > 1:
					found[i], errs[i] = nil, errRepeatedTopic
				case t != nil:
					if errs[i] = b.checkDeletable(t.Name); errs[i] == nil {
						controller.DeleteTopic(d, t)
					}
				}
			}
			return nil
		})
	}

	resp := req.ResponseKind().(*kmsg.DeleteTopicsResponse)
	for i, t := range topics {
		err := cmp.Or(errs[i], err)
		out := kmsg.DeleteTopicsResponseTopic{Topic: t.Topic, TopicID: t.TopicID, ErrorCode: errorCode(err), ErrorMessage: errorMessage(err)}
		if found[i] != nil {
			out.Topic, out.TopicID = &found[i].Name, found[i].ID
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}

func (b *Broker) checkDeletionEnabled(version int16) error {
	if b.settings.DeleteTopicEnable {
		return nil
	}
	code := kerr.TopicDeletionDisabled
	if version < 3 {
		code = kerr.InvalidRequest // older clients do not know the other
	}
	return refusal.New(code, "topics cannot be deleted while delete.topic.enable is false")
}

// A topicDeletion is one entry of the request, in a form that can be compared.
type topicDeletion struct {
	named bool
	name  string
	id    meta.TopicID
}

func deletionOf(t kmsg.DeleteTopicsRequestTopic) topicDeletion {
	if t.Topic == nil {
		return topicDeletion{id: t.TopicID}
	}
	return topicDeletion{true, *t.Topic, t.TopicID}
}

func (d topicDeletion) find(im *meta.Image) (*meta.Topic, error) {
	if hasID := d.id != (meta.TopicID{}); d.named == hasID {
		return nil, refusal.New(kerr.InvalidRequest, "a topic must be given by either its name or its id")
	}
	if d.named {
		return controller.FindTopic(im, d.name)
	}
	if t := im.TopicByID(d.id); t != nil {
		return t, nil
	}
	return nil, refusal.New(kerr.UnknownTopicID, "no topic has the id %s", meta.FormatID(d.id))
}
