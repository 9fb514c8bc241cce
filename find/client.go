package find

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weir-mq/weir/internal/refusal"
)

// ClientOptions let a franz-go client search.
func ClientOptions() []kgo.Opt {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(APIKey, 0)
	return []kgo.Opt{kgo.MaxVersions(versions), kgo.SoftwareNameAndVersion(SoftwareName, "0")}
}

// Via returns the cluster that a client with ClientOptions reaches.
func Via(client *kgo.Client) Cluster { return via{client} }

type via struct{ client *kgo.Client }

func (v via) Leaders(ctx context.Context, topic string) ([]int32, error) {
	req := kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}
	resp, err := req.RequestWith(ctx, v.client)
	if err != nil {
		return nil, err
	} else if len(resp.Topics) != 1 {
		return nil, errors.New("the broker's metadata is not that of one topic")
	}
	partitions := resp.Topics[0].Partitions
	slices.SortFunc(partitions, func(a, b kmsg.MetadataResponseTopicPartition) int { return int(a.Partition - b.Partition) })
	var leaders []int32
	for _, p := range partitions {
		leaders = append(leaders, p.Leader)
	}
	return leaders, kerr.ErrorForCode(resp.Topics[0].ErrorCode)
}

func (v via) Ask(ctx context.Context, id int32, req *Request) (*Response, error) {
	broker := v.client.Broker(int(id))
	resp, err := broker.Request(ctx, req)
	if err == nil {
		return resp.(*Response), nil
	}
	// The client has no error of its own for an API that the broker lacks.
	versions, unreached := (&kmsg.ApiVersionsRequest{ClientSoftwareName: SoftwareName, ClientSoftwareVersion: "0", NodeID: -1}).RequestWith(ctx, broker)
	if unreached == nil && !slices.ContainsFunc(versions.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool { return k.ApiKey == APIKey }) {
		err = refusal.New(kerr.UnsupportedVersion, "broker %d cannot search, so it is not a Weir broker", id)
	}
	return nil, err
}
