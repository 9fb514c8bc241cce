package broker_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestACLsAreCreatedDescribedAndDeleted(t *testing.T) {
	b, alice, _, _ := withAlice(t, "Read Topic m*", "Read Topic m*")
	bad, elsewhere, here := aclOf(t, "", "Read Topic t"), aclOf(t, "alice", "!All Topic mine"), aclOf(t, "alice", "Write Topic hidden")
	elsewhere.Host, here.Host = "192.0.2.1", "127.0.0.1"
	results := call[*kmsg.CreateACLsResponse](b.admin, &kmsg.CreateACLsRequest{Version: 1, Creations: []kmsg.CreateACLsRequestCreation{bad, elsewhere, here}}).Results
	wantEqual(t, "codes", [3]int16{results[0].ErrorCode, results[1].ErrorCode, results[2].ErrorCode}, [3]int16{kerr.InvalidRequest.Code})
	wantListed(t, call[*kmsg.MetadataResponse](alice, metadataFor(12)), "hidden:1 mine:1")
	b.admin.grant("bob", "!Alter Cluster")
	wantEqual(t, "ACLs", strings.Join(b.admin.acls(), "; "), "ALLOW User:alice WRITE LITERAL TOPIC hidden; ALLOW User:alice READ PREFIXED TOPIC m; "+
		"DENY User:alice ALL LITERAL TOPIC mine; DENY User:bob ALTER LITERAL CLUSTER kafka-cluster")
	wantEqual(t, "deleted", len(call[*kmsg.DeleteACLsResponse](b.admin, revocationOf("alice")).Results[0].MatchingACLs), 3)
	wantEqual(t, "ACLs left", len(b.admin.acls()), 1)

	open := dial(t, start(t))
	for _, req := range []kmsg.Request{&kmsg.CreateACLsRequest{Version: 3, Creations: []kmsg.CreateACLsRequestCreation{here}}, revocationOf("alice"), &kmsg.DescribeACLsRequest{Version: 3}} {
		wantEqual(t, "with security off", outcomesOf(call[kmsg.Response](open, req)), "SECURITY_DISABLED")
	}
}
