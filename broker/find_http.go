package broker

import (
	"context"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/find"
	"github.com/weir-mq/weir/internal/acl"
	"github.com/weir-mq/weir/internal/pause"
	"github.com/weir-mq/weir/internal/quota"
)

// httpClientID is the client id under which quotas know a search on the HTTP port.
const httpClientID = "weir-http"

func (u httpUser) Searcher() find.Cluster { return searcher{u.access.broker, u.access.Subject} }

// A searcher asks other brokers in this one's name, so it applies its client's ACLs and quota to each page.
type searcher struct {
	broker *Broker
	client acl.Subject
}

// topic returns the topic if the client may read it now.
func (s searcher) topic(name string) (topicRef, *policy) {
	a := access{Subject: s.client, broker: s.broker}
	a.follow()
	return a.findTopic(acl.Read, name, [16]byte{}, false), a.policy
}

func (s searcher) Leaders(_ context.Context, name string) (leaders []int32, _ error) {
	ref, _ := s.topic(name)
	if ref.topic == nil {
		return nil, ref.unknown
	}
	for i := range ref.topic.Partitions {
		leaders = append(leaders, ref.topic.Partitions[i].Leader)
	}
	return leaders, nil
}

func (s searcher) Ask(ctx context.Context, id int32, req *find.Request) (*find.Response, error) {
	b := s.broker
	ref, policy := s.topic(req.Topic)
	if ref.topic == nil {
		return nil, ref.unknown
	}
	meter := b.meters.Find(policy.Quotas, quota.Consume, strings.TrimPrefix(s.client.Principal, acl.UserPrefix), httpClientID, time.Now())
	if meter != nil && !pause.For(ctx, meter.Charge(0, time.Now())) {
		return nil, kerr.RequestTimedOut
	}
	resp, err := askBroker(ctx, b, id, req, func(*request, *find.Request) *find.Response { return b.findPage(ctx, ref, req, meter) })
	if err == nil && meter != nil {
		meter.Charge(foundBytes(resp), time.Now())
	}
	return resp, err
}
