package broker_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestDescribeConfigsAtEveryVersion(t *testing.T) {
	c := dial(t, start(t, "message.max.bytes=5000"))
	createTopic(c, "a", 1, "max.message.bytes=4000")
	atEveryVersion(t, kmsg.DescribeConfigs, func(t *testing.T, v int16) {
		req := descriptionOf(v, ofTopic, "a", "max.message.bytes", "unknown", "cleanup.policy")
		for _, extras := range []bool{false, true} {
			req.IncludeSynonyms, req.IncludeDocumentation = extras, extras
			got := call[*kmsg.DescribeConfigsResponse](c, req).Resources[0].Configs
			if len(got) != 2 {
				t.Fatalf("got %+v", got)
			}
			var synonyms []string
			for _, s := range got[1].ConfigSynonyms {
				synonyms = append(synonyms, fmt.Sprintf("%s=%s/%d", s.Name, *s.Value, s.Source))
			}
			for what, ok := range map[string]bool{
				"values":   *got[0].Value == "delete" && *got[1].Value == "4000",
				"default":  v > 0 || got[0].IsDefault && !got[1].IsDefault,
				"synonyms": (extras && v >= 1) == (strings.Join(synonyms, " ") == "max.message.bytes=4000/1 message.max.bytes=5000/4 message.max.bytes=1048588/5"),
				"type":     v < 3 || got[0].ConfigType == kmsg.ConfigTypeList,
				"doc":      (extras && v >= 3) == (got[0].Documentation != nil),
			} {
				if !ok {
					t.Errorf("wrong %s in %+v", what, got)
				}
			}
		}
	})
}

// Debezium and ksqlDB look for these two before they create topics.
func TestDescribeConfigsOfTheBroker(t *testing.T) {
	c := dial(t, start(t, "message.max.bytes=5000"))
	resp := call[*kmsg.DescribeConfigsResponse](c, descriptionOf(4, ofBroker, "1", "default.replication.factor", "message.max.bytes"))
	wantDescribed(t, resp, "default.replication.factor=1 DEFAULT_CONFIG", "message.max.bytes=5000 STATIC_BROKER_CONFIG")
	wantDescribed(t, call[*kmsg.DescribeConfigsResponse](c, descriptionOf(4, ofBroker, "")))
}

func TestDescribeConfigsRefusals(t *testing.T) {
	c := dial(t, start(t))
	for req, want := range map[*kmsg.DescribeConfigsRequest]*kerr.Error{
		descriptionOf(4, ofTopic, "none"): kerr.UnknownTopicOrPartition,
		descriptionOf(4, ofTopic, "a/b"):  kerr.InvalidTopicException,
		descriptionOf(4, ofBroker, "77"):  kerr.InvalidRequest,
		descriptionOf(4, ofBroker, "x"):   kerr.InvalidRequest,
		descriptionOf(4, 99, "a"):         kerr.InvalidRequest,
	} {
		wantAnswer(t, req, call[*kmsg.DescribeConfigsResponse](c, req).Resources[0].ErrorCode, want)
	}

	req := descriptionOf(4, ofBroker, "1")
	req.Resources = slices.Repeat(req.Resources, 101)
	resp := call[*kmsg.DescribeConfigsResponse](c, req)
	wantAnswer(t, "a repeat", resp.Resources[99].ErrorCode, nil)
	wantAnswer(t, "one repeat too many", resp.Resources[100].ErrorCode, kerr.InvalidRequest)
}
