package broker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestListConfigResources(t *testing.T) {
	c := startCluster(t, 2)
	admin := c.dial(1)
	createTopic(admin, "b", 1)
	createTopic(admin, "a", 1)
	edit := setTo("share.retry.backoff.ms", "1")
	admin.wantDone(editOf(ofGroup, "tuned", edit))
	admin.wantDone(editOf(ofGroup, "reset", edit))
	admin.wantDone(editOf(ofGroup, "reset", unset(edit.Name)))
	list := func(version int16, want *kerr.Error, kinds ...kmsg.ConfigResourceType) string {
		t.Helper()
		req := &kmsg.ListConfigResourcesRequest{Version: version}
		for _, kind := range kinds {
			req.ResourceTypes = append(req.ResourceTypes, int8(kind))
		}
		resp := call[*kmsg.ListConfigResourcesResponse](admin, req)
		wantAnswer(t, kinds, resp.ErrorCode, want)
		var found []string
		for _, r := range resp.ConfigResources {
			found = append(found, fmt.Sprint(kmsg.ConfigResourceType(r.Type), ":", r.Name))
		}
		return strings.Join(found, " ")
	}
	wantEqual(t, "all", list(1, nil), "GROUP_CONFIG:tuned BROKER_LOGGER:1 BROKER_LOGGER:2 BROKER:1 BROKER:2 TOPIC:a TOPIC:b")
	wantEqual(t, "some, with a repeat", list(1, nil, ofTopic, ofGroup, ofTopic), "GROUP_CONFIG:tuned TOPIC:a TOPIC:b")
	wantEqual(t, "client metrics", list(1, nil, kmsg.ConfigResourceTypeClientMetrics), "")
	wantEqual(t, "v0, which means client metrics", list(0, nil), "")
	wantEqual(t, "an unknown kind", list(1, kerr.UnsupportedVersion, ofTopic, 99), "")
	c.stop(2)
	c.await("the broker to go", func(m *kmsg.MetadataResponse) bool { return len(m.Brokers) == 1 })
	wantEqual(t, "with a broker down", list(1, nil, ofBroker), "BROKER:1")
}
