package broker_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAlterConfigsReplacesAllSettings(t *testing.T) {
	c := dial(t, start(t))
	atEveryVersion(t, kmsg.AlterConfigs, func(t *testing.T, v int16) {
		name := fmt.Sprint("v", v)
		createTopic(c, name, 1, "cleanup.policy=compact", "retention.ms=5")
		req := alterationOf(v, ofTopic, name, settingToAlter{Name: "retention.ms", Value: new("6")})
		describe := descriptionOf(4, ofTopic, name, "cleanup.policy", "retention.ms")

		req.ValidateOnly = true
		wantAnswer(t, req, call[*kmsg.AlterConfigsResponse](c, req).Resources[0].ErrorCode, nil)
		wantDescribed(t, call[*kmsg.DescribeConfigsResponse](c, describe), "cleanup.policy=compact DYNAMIC_TOPIC_CONFIG", "retention.ms=5 DYNAMIC_TOPIC_CONFIG")
		req.ValidateOnly = false
		wantAnswer(t, req, call[*kmsg.AlterConfigsResponse](c, req).Resources[0].ErrorCode, nil)
		wantDescribed(t, call[*kmsg.DescribeConfigsResponse](c, describe), "cleanup.policy=delete DEFAULT_CONFIG", "retention.ms=6 DYNAMIC_TOPIC_CONFIG")
	})
}

// UIs send back all that was described, with one value changed.
func TestAlterConfigsAcceptsWhatWasDescribed(t *testing.T) {
	c := dial(t, start(t))
	createTopic(c, "a", 1)
	for kind, name := range map[kmsg.ConfigResourceType]string{ofTopic: "a", ofBroker: "1"} {
		var settings []settingToAlter
		for _, s := range call[*kmsg.DescribeConfigsResponse](c, descriptionOf(4, kind, name)).Resources[0].Configs {
			if !s.ReadOnly {
				settings = append(settings, settingToAlter{Name: s.Name, Value: s.Value})
			}
		}
		got := call[*kmsg.AlterConfigsResponse](c, alterationOf(2, kind, name, settings...)).Resources[0]
		if got.ErrorCode != 0 || len(settings) < 10 {
			t.Errorf("%v with %d settings: %s", kind, len(settings), *cmp.Or(got.ErrorMessage, new("")))
		}
	}
}

func TestAlterConfigsRefusals(t *testing.T) {
	c := dial(t, start(t))
	createTopic(c, "a", 1, "retention.ms=5")
	twice := alterationOf(2, ofTopic, "a")
	twice.Resources = slices.Repeat(twice.Resources, 2)
	for req, want := range map[*kmsg.AlterConfigsRequest]*kerr.Error{
		twice:                            kerr.InvalidRequest,
		alterationOf(2, ofTopic, "none"): kerr.UnknownTopicOrPartition,
		alterationOf(2, ofTopic, "a", settingToAlter{Name: "retention.ms"}):                  kerr.InvalidRequest,
		alterationOf(2, ofTopic, "a", settingToAlter{Name: "retention.ms", Value: new("x")}): kerr.InvalidConfig,
	} {
		resp := call[*kmsg.AlterConfigsResponse](c, req)
		for i := range req.Resources {
			wantAnswer(t, req, resp.Resources[i].ErrorCode, want)
		}
	}
	wantDescribed(t, call[*kmsg.DescribeConfigsResponse](c, descriptionOf(4, ofTopic, "a", "retention.ms")), "retention.ms=5 DYNAMIC_TOPIC_CONFIG")
}
