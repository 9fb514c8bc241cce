package broker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestEachListenerAdvertisesItsOwnAddress(t *testing.T) {
	b := startSecured(t, "advertised.listeners=SASL_SSL://localhost:0", "super.users=User:ANONYMOUS;User:alice")
	b.admin.putUser("alice")
	wantEqual(t, "the advertised host", strings.HasPrefix(b.Addrs()[onSASLSSL], "localhost:"), true)
	for listener, c := range []*client{b.admin, b.as("alice"), b.dial(onSASLSSL).as("alice")} {
		m := call[*kmsg.MetadataResponse](c, metadataFor(12)).Brokers[0]
		d := call[*kmsg.DescribeClusterResponse](c, kmsg.NewPtrDescribeClusterRequest()).Brokers[0]
		f := call[*kmsg.FindCoordinatorResponse](c, &kmsg.FindCoordinatorRequest{})
		got := fmt.Sprintf("%s:%d %s:%d %s:%d ", m.Host, m.Port, d.Host, d.Port, f.Host, f.Port)
		wantEqual(t, "addresses", got, strings.Repeat(b.Addrs()[listener]+" ", 3))
	}
}

func TestConnectionsOfOneAddressAreLimited(t *testing.T) {
	for _, settings := range [][]string{{"max.connections.per.ip=2"}, {"max.connections.per.ip=0", "max.connections.per.ip.overrides=127.0.0.1:2"}} {
		b := startSecured(t, settings...)
		b.admin.wantDone(&kmsg.ApiVersionsRequest{})
		second := b.dial(onSASLSSL)
		second.wantDone(&kmsg.ApiVersionsRequest{})
		b.dial(onSASL).wantTurnedAway(&kmsg.ApiVersionsRequest{})
		second.wantTurnedAway(metadataFor(12)) // which frees its place
		b.dial(onSASL).wantDone(&kmsg.ApiVersionsRequest{})
	}
}
