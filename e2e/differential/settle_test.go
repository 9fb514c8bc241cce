//go:build e2e

package differential

import (
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// settle waits for what a broker may still be doing about a request that it has answered.
func (s *sequence) settle(req kmsg.Request) {
	switch req := req.(type) {
	case *kmsg.CreateTopicsRequest, *kmsg.DeleteTopicsRequest, *kmsg.CreatePartitionsRequest,
		*kmsg.AlterConfigsRequest, *kmsg.IncrementalAlterConfigsRequest, *kmsg.AlterPartitionAssignmentsRequest,
		*kmsg.CreateACLsRequest, *kmsg.DeleteACLsRequest, *kmsg.AlterUserSCRAMCredentialsRequest, *kmsg.AlterClientQuotasRequest:
		s.awaitMetadata()
	case *kmsg.EndTxnRequest:
		s.awaitMarkers(req.TransactionalID)
	case *kmsg.InitProducerIDRequest:
		if req.TransactionalID != nil {
			s.awaitMarkers(*req.TransactionalID)
		}
	}
}

// awaitMetadata waits until Kafka's broker has acted on all that its controller has decided. Weir
// answers only then.
//
// The broker takes changes in order, but shows each before it acts on it. So once a later change shows,
// and then another, the earlier ones are done.
func (s *sequence) awaitMetadata() {
	const setting = "retention.bytes"
	fence := s.fenceTopic()
	if s.fences == 0 {
		ask[kmsg.Response](s.kafka, creationOf(fence))
	}
	for range 2 {
		s.fences++
		value := strconv.Itoa(s.fences)
		ask[kmsg.Response](s.kafka, &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: fence,
			Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: setting, Value: &value}},
		}}})
		eventually(s.t, "Kafka's broker has caught up with its controller", func() bool {
			shown := ask[*kmsg.DescribeConfigsResponse](s.kafka, &kmsg.DescribeConfigsRequest{Version: 1, Resources: []kmsg.DescribeConfigsRequestResource{{
				ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: fence, ConfigNames: []string{setting},
			}}}).Resources[0].Configs
			return len(shown) == 1 && *shown[0].Value == value
		})
	}
}

// fenceTopic is only in Kafka. To comparisons it looks like another sequence's.
func (s *sequence) fenceTopic() string { return sequenceMark + "fence-" + s.comparer.prefix }

// awaitMarkers waits until a transaction that is ending has ended.
func (s *sequence) awaitMarkers(transactionalID string) {
	s.awaitBoth("the markers are written", func(c *conn) bool { return markersWritten(c, transactionalID) })
}

func markersWritten(c *conn, transactionalID string) bool {
	resp := ask[*kmsg.DescribeTransactionsResponse](c, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{transactionalID}})
	return !strings.HasPrefix(resp.TransactionStates[0].State, "Prepare")
}

// afterAbort returns a broker's final answer to a request. An InitProducerId that finds a transaction
// open aborts it, and may tell the client to come back when that is done.
func afterAbort(c *conn, req kmsg.Request, resp kmsg.Response) kmsg.Response {
	if r, ok := resp.(*kmsg.InitProducerIDResponse); !ok || r.ErrorCode != kerr.ConcurrentTransactions.Code {
		return resp
	}
	eventually(c.t, "the transaction is aborted", func() bool { return markersWritten(c, *req.(*kmsg.InitProducerIDRequest).TransactionalID) })
	return ask[kmsg.Response](c, req)
}

func (s *sequence) awaitBoth(what string, condition func(*conn) bool) {
	eventually(s.t, what+" in Kafka", func() bool { return condition(s.kafka) })
	eventually(s.t, what+" in Weir", func() bool { return condition(s.weir) })
}
