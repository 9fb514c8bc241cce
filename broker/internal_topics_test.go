package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestTheTransactionLogHasItsOwnMinISR(t *testing.T) {
	c := dial(t, start(t, "transaction.state.log.num.partitions=1", "transaction.state.log.min.isr=3"))
	call[*kmsg.FindCoordinatorResponse](c, &kmsg.FindCoordinatorRequest{Version: 1, CoordinatorType: 1})
	resp := call[*kmsg.DescribeConfigsResponse](c, &kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "__transaction_state", ConfigNames: []string{"min.insync.replicas"},
	}}})
	wantEqual(t, "min.insync.replicas", *resp.Resources[0].Configs[0].Value, "3")
}
