package broker_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestQuotasAreSetAndDescribed(t *testing.T) {
	const key = "producer_byte_rate"
	c := dial(t, start(t))
	for i, entity := range []string{"user=a", "client-id=c user=a", "user", "client-id"} {
		c.setQuota(entity, key, float64(i+1))
	}
	trial := quotaOf("user=a", key, 9)
	trial.ValidateOnly = true
	c.wantDone(trial)
	for _, bad := range []kmsg.Request{
		quotaOf("user=a", key, -1), quotaOf("user=a", key, 1.5), quotaOf("user=a", "request_percentage", 1),
		quotaOf("ip", "connection_creation_rate", 1), quotaOf("user=a user=b", key, 1), quotaOf("", key, 1),
	} {
		wantEqual(t, fmt.Sprint(bad), outcomesOf(call[kmsg.Response](c, bad)), "INVALID_REQUEST")
	}
	type component = kmsg.DescribeClientQuotasRequestComponent
	wantEqual(t, "all", c.quotas(false), "client-id 4 user=a 1 user=a client-id=c 2 user 3")
	wantEqual(t, "one user's", c.quotas(false, component{EntityType: "user", Match: new("a")}), "user=a 1 user=a client-id=c 2")
	wantEqual(t, "the default user's", c.quotas(false, component{EntityType: "user", MatchType: kmsg.QuotasMatchTypeDefault}), "user 3")
	wantEqual(t, "those of users alone", c.quotas(true, component{EntityType: "user", MatchType: kmsg.QuotasMatchTypeAny}), "user=a 1 user 3")
}
