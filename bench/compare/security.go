package compare

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/bench"
	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/internal/acl"
	"github.com/weir-mq/weir/internal/testca"
)

const (
	// cipher is the one that Go chooses on a processor with AES instructions.
	cipher = tls.TLS_AES_128_GCM_SHA256

	aclCount      = 500
	aclPairs      = 120 // of turns in a round
	aclWarmPairs  = 4   // which come first, and do not count
	aclTurnsShare = 40  // a turn lasts this part of Options.RoundTime
)

var securityRows = []row{
	{
		name: "tls-small", title: "As `small`, over TLS", tls: true,
		durability: neitherSyncs, drive: produce, load: smallRequests.load, warmUp: brief, // the load that Kafka has just been warmed with
		metric: records, goal: twice,
	},
	{
		name: "tls-batches", title: "As `batches`, over TLS", tls: true,
		durability: neitherSyncs, drive: produce, load: shape(4, 4, 100, 16*kib),
		metric: records, goal: twice,
	},
	{
		name: "tls-fetch", title: "As `fetch`, over TLS", tls: true,
		durability: neitherSyncs, drive: consume, load: catchUp,
		metric: megabytes, goal: twice,
	},
	{
		name: "acls", title: "As `small`, under 500 ACLs against none: more time for a record",
		durability: neitherSyncs, fresh: true, weirOnly: true, drive: compareACLs, load: smallRequests.load,
		metric: figureOf("time", "%"), goal: goal{limit: 3},
		more: []reading{
			marginOf("time_margin"),
			{"More broker CPU for a record", figureOf("cpu", "%"), goal{}},
			marginOf("cpu_margin"),
		},
	},
}

// addTLS gives the side's broker a TLS listener, and its loads the means to use it.
func (s *side) addTLS() error {
	files, material, err := testca.ForServer(s.cluster.Dir)
	if err != nil {
		return err
	}
	s.tls = &tls.Config{RootCAs: material.Authorities, MinVersion: tls.VersionTLS13, VerifyConnection: func(state tls.ConnectionState) error {
		if state.CipherSuite != cipher {
			return fmt.Errorf("%s chose the cipher %s: %w", s.product, tls.CipherSuiteName(state.CipherSuite), errors.ErrUnsupported)
		}
		return nil
	}}
	if s.product == kafkaSide {
		s.broker().Set("ssl.cipher.suites=" + tls.CipherSuiteName(cipher))
	}
	s.tlsAddr, err = s.broker().AddListener("SSL", "ssl.keystore.type=PEM", "ssl.keystore.location="+files.Certificate)
	return err
}

// compareACLs has two brokers take turns, which differ only in that the second checks ACLs.
func compareACLs(ctx context.Context, s *side, load bench.Load) (sample, error) {
	guarded, err := s.cluster.Add()
	if err != nil {
		return sample{}, err
	}
	// The cluster has no ACL, so its first can be made without a super user, whose requests would skip the checks.
	guarded.Set("authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "allow.everyone.if.no.acl.found=true")
	if err := s.start(ctx, &load); err != nil {
		return sample{}, err
	}
	if err := installACLs(ctx, guarded); err != nil {
		return sample{}, err
	}
	on := func(b *launch.Broker) bench.Load {
		aimed := load
		aimed.Brokers, aimed.PIDs, aimed.Duration = []string{b.Addr}, []int{b.PID()}, load.Duration/aclTurnsShare
		return aimed
	}
	pairs, err := bench.Alternate(ctx, on(s.broker()), on(guarded), aclWarmPairs+sized(s, 4, aclPairs))
	if err != nil {
		return sample{}, err
	}
	figures := map[string]float64{}
	figures["time"], figures["time_margin"] = costOf(pairs[aclWarmPairs:], func(r bench.Result) float64 { return r.RecordsPerSecond })
	figures["cpu"], figures["cpu_margin"] = costOf(pairs[aclWarmPairs:], bench.Result.RecordsPerCPUSecond)
	return sample{Figures: figures}, nil
}

// installACLs lets the generator use its own topics, among other users' ACLs on those and on others.
// It fails unless the generator is then refused one of the others.
func installACLs(ctx context.Context, b *launch.Broker) error {
	req := new(kmsg.CreateACLsRequest)
	for i := range aclCount {
		c := kmsg.CreateACLsRequestCreation{
			ResourceType: acl.Topic, ResourceName: fmt.Sprint("team-", i), ResourcePatternType: acl.Literal,
			Principal: fmt.Sprint("User:team-", i), Host: acl.Wildcard, Operation: acl.All, PermissionType: acl.Allow,
		}
		if i%2 == 0 {
			c.ResourcePatternType = acl.Prefixed
		}
		if i%10 == 0 {
			c.ResourceName = bench.TopicPrefix
		}
		req.Creations = append(req.Creations, c)
	}
	req.Creations[0].Principal = acl.Anonymous
	resp, err := b.Request(ctx, req)
	if err != nil {
		return err
	}
	for _, result := range resp.(*kmsg.CreateACLsResponse).Results {
		if err := kerr.ErrorForCode(result.ErrorCode); err != nil {
			return fmt.Errorf("create an ACL: %w", err)
		}
	}
	if _, err := b.Describe(ctx, "team-1"); !errors.Is(err, kerr.TopicAuthorizationFailed) {
		return errors.Join(errors.New("the ACLs do not keep the generator from another user's topic"), err)
	}
	return nil
}
