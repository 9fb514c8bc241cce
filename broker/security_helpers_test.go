package broker_test

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weir-mq/weir/broker"
	"github.com/weir-mq/weir/internal/certs"
	"github.com/weir-mq/weir/internal/testca"
)

// password is every user's, and the start of every wrong one.
const password = "correct horse"

// The places of a secured broker's listeners.
const (
	onPlaintext = iota
	onSASL
	onSASLSSL
	onSSL
)

// An authority issues the certificates of a test.
type authority struct {
	*testca.Authority
	t testing.TB
}

func newAuthority(t testing.TB) authority {
	ca, err := testca.New(t.TempDir())
	must(t, err)
	return authority{ca, t}
}

func (ca authority) issue(name string) string {
	files, err := ca.Issue(name)
	must(ca.t, err)
	return files.Certificate
}

// trusting returns a client's settings. The certificate's file may be empty.
func (ca authority) trusting(certificate string) *tls.Config {
	m, err := certs.Files{Certificate: certificate, Authorities: ca.Path}.Load()
	must(ca.t, err)
	config := m.Client()
	config.ServerName = "localhost"
	return config
}

// settings give a broker a listener of each protocol. The first is the administrator's, so that
// the helpers which know nothing of logins work.
func (ca authority) settings(more ...string) []string {
	return quickGroups(append([]string{
		"listeners=127.0.0.1:0,SASL_PLAINTEXT://127.0.0.1:0,SASL_SSL://127.0.0.1:0,SSL://127.0.0.1:0", "super.users=User:ANONYMOUS",
		"ssl.keystore.location=" + ca.issue("broker"), "ssl.truststore.location=" + ca.Path, "listener.name.ssl.ssl.client.auth=required",
		"connection.login.timeout.ms=600000", "connection.failed.authentication.delay.ms=0",
	}, more...)...)
}

// A secured is a broker with security on. Its test fails if it logs a password or a panic.
type secured struct {
	*broker.Broker
	t     testing.TB
	ca    authority
	admin *client
	logBuffer
}

func startSecured(t testing.TB, settings ...string) *secured {
	t.Helper()
	b := &secured{t: t, ca: newAuthority(t)}
	t.Cleanup(func() { wantEqual(t, "a password or a panic is logged", b.logged(password, "panicked"), false) })
	b.Broker = startLogging(t, io.MultiWriter(b, t.Output()), b.ca.settings(settings...)...)
	b.admin = dial(t, b.Broker)
	return b
}

// dial shows no certificate.
func (b *secured) dial(listener int) *client {
	if listener >= onSASLSSL {
		return dialTLS(b.t, b.Addrs()[listener], b.ca.trusting(""))
	}
	return dialAddr(b.t, b.Addrs()[listener])
}

func dialTLS(t testing.TB, addr string, config *tls.Config) *client {
	c := dialAddr(t, addr)
	c.Conn = tls.Client(c.Conn, config)
	return c
}

// as returns a connection of a user's.
func (b *secured) as(user string) *client { return b.dial(onSASL).as(user) }

func (c *client) as(user string) *client {
	c.t.Helper()
	_, err := c.logIn(mechanismsOf(user, password)[0], 1)
	must(c.t, err)
	return c
}

func mechanismsOf(user, password string) []sasl.Mechanism {
	auth := scram.Auth{User: user, Pass: password}
	return []sasl.Mechanism{auth.AsSha256Mechanism(), auth.AsSha512Mechanism(), plain.Auth{User: user, Pass: password}.AsMechanism()}
}

// logIn goes through a handshake of the given version, and its exchange.
func (c *client) logIn(m sasl.Mechanism, version int16) (lifetimeMs int64, _ error) {
	shaken, err := try[*kmsg.SASLHandshakeResponse](c, &kmsg.SASLHandshakeRequest{Version: version, Mechanism: m.Name()})
	if err != nil {
		return 0, err
	} else if shaken.ErrorCode != 0 {
		return 0, kerr.ErrorForCode(shaken.ErrorCode)
	}
	step := func(message []byte) ([]byte, error) {
		if version == 0 {
			return c.exchange(framed(message))
		}
		resp, err := try[*kmsg.SASLAuthenticateResponse](c, &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: message})
		if err != nil {
			return nil, err
		} else if resp.ErrorCode != 0 {
			return nil, fmt.Errorf("%w: %s", kerr.ErrorForCode(resp.ErrorCode), *resp.ErrorMessage)
		}
		lifetimeMs = resp.SessionLifetimeMillis
		return resp.SASLAuthBytes, nil
	}
	session, message, err := m.Authenticate(c.t.Context(), "")
	for done := false; err == nil && !done; {
		if message, err = step(message); err == nil {
			done, message, err = session.Challenge(message)
		}
	}
	return lifetimeMs, err
}

// credentialsOf returns a user's, for both mechanisms.
func credentialsOf(t testing.TB, user, password string) []kmsg.AlterUserSCRAMCredentialsRequestUpsertion {
	const salt, iterations = "salt", 4096
	short, shortErr := pbkdf2.Key(sha256.New, password, []byte(salt), iterations, sha256.Size)
	long, longErr := pbkdf2.Key(sha512.New, password, []byte(salt), iterations, sha512.Size)
	must(t, errors.Join(shortErr, longErr))
	return []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
		{Name: user, Mechanism: 1, Iterations: iterations, Salt: []byte(salt), SaltedPassword: short},
		{Name: user, Mechanism: 2, Iterations: iterations, Salt: []byte(salt), SaltedPassword: long},
	}
}

func (c *client) putUser(user string) {
	c.t.Helper()
	c.wantDone(&kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: credentialsOf(c.t, user, password)})
}

// aclOf reads "OPERATION TYPE NAME". A name that ends in * is a prefix, and a ! in front denies.
func aclOf(t testing.TB, user, right string) kmsg.CreateACLsRequestCreation {
	right, denies := strings.CutPrefix(right, "!")
	words := append(strings.Fields(right), "kafka-cluster")
	name, prefixed := strings.CutSuffix(words[2], "*")
	a := kmsg.CreateACLsRequestCreation{
		Principal: "User:" + user, Host: "*", ResourceName: name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral, PermissionType: kmsg.ACLPermissionTypeAllow,
	}
	if prefixed {
		a.ResourcePatternType = kmsg.ACLResourcePatternTypePrefixed
	}
	if denies {
		a.PermissionType = kmsg.ACLPermissionTypeDeny
	}
	must(t, errors.Join(a.Operation.UnmarshalText([]byte(words[0])), a.ResourceType.UnmarshalText([]byte(words[1]))))
	return a
}

func (c *client) grant(user string, rights ...string) {
	c.t.Helper()
	req := &kmsg.CreateACLsRequest{Version: 3}
	for _, right := range rights {
		req.Creations = append(req.Creations, aclOf(c.t, user, right))
	}
	if len(rights) > 0 {
		c.wantDone(req)
	}
}

func revocationOf(user string) *kmsg.DeleteACLsRequest {
	return &kmsg.DeleteACLsRequest{Version: 3, Filters: []kmsg.DeleteACLsRequestFilter{{
		Principal: new("User:" + user), ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}}}
}

// regrant replaces all of a user's ACLs.
func (c *client) regrant(user string, rights ...string) {
	c.t.Helper()
	c.wantDone(revocationOf(user))
	c.grant(user, rights...)
}

// quotaOf reads an entity as "user=NAME client-id", where a side with no name is the default. A rate of 0 removes the quota.
func quotaOf(entity, key string, rate float64) *kmsg.AlterClientQuotasRequest {
	entry := kmsg.AlterClientQuotasRequestEntry{Ops: []kmsg.AlterClientQuotasRequestEntryOp{{Key: key, Value: rate, Remove: rate == 0}}}
	for _, side := range strings.Fields(entity) {
		kind, name, named := strings.Cut(side, "=")
		entry.Entity = append(entry.Entity, kmsg.AlterClientQuotasRequestEntryEntity{Type: kind, Name: map[bool]*string{true: &name}[named]})
	}
	return &kmsg.AlterClientQuotasRequest{Version: 1, Entries: []kmsg.AlterClientQuotasRequestEntry{entry}}
}

func (c *client) setQuota(entity, key string, rate float64) {
	c.t.Helper()
	c.wantDone(quotaOf(entity, key, rate))
}

// withAlice returns a secured broker with the topics "mine" and "hidden", and a connection of a user with the given rights.
func withAlice(t *testing.T, rights ...string) (b *secured, alice *client, mine, hidden topic) {
	b = startSecured(t)
	b.admin.putUser("alice")
	b.admin.grant("alice", rights...)
	return b, b.as("alice"), namedTopic(b.admin, "mine", 1), namedTopic(b.admin, "hidden", 1)
}

func deletionOfUser(user string, mechanisms ...int8) *kmsg.AlterUserSCRAMCredentialsRequest {
	req := new(kmsg.AlterUserSCRAMCredentialsRequest)
	for _, mechanism := range mechanisms {
		req.Deletions = append(req.Deletions, kmsg.AlterUserSCRAMCredentialsRequestDeletion{Name: user, Mechanism: mechanism})
	}
	return req
}

// users lists each with its mechanisms' numbers.
func (c *client) users() (all []string) {
	for _, u := range call[*kmsg.DescribeUserSCRAMCredentialsResponse](c, &kmsg.DescribeUserSCRAMCredentialsRequest{}).Results {
		for _, info := range u.CredentialInfos {
			u.User += fmt.Sprint(":", info.Mechanism)
		}
		all = append(all, u.User)
	}
	return all
}

// acls lists all of a cluster's.
func (c *client) acls() (all []string) {
	for _, r := range call[*kmsg.DescribeACLsResponse](c, &kmsg.DescribeACLsRequest{
		Version: 3, ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny, Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}).Resources {
		for _, a := range r.ACLs {
			all = append(all, fmt.Sprintf("%v %s %v %v %v %s", a.PermissionType, a.Principal, a.Operation, r.ResourcePatternType, r.ResourceType, r.ResourceName))
		}
	}
	return all
}

// quotas lists those that pass a filter.
func (c *client) quotas(strict bool, filter ...kmsg.DescribeClientQuotasRequestComponent) string {
	var words []string
	for _, e := range call[*kmsg.DescribeClientQuotasResponse](c, &kmsg.DescribeClientQuotasRequest{Version: 1, Strict: strict, Components: filter}).Entries {
		for _, side := range e.Entity {
			if side.Name != nil {
				side.Type += "=" + *side.Name
			}
			words = append(words, side.Type)
		}
		for _, v := range e.Values {
			words = append(words, fmt.Sprint(v.Value))
		}
	}
	return strings.Join(words, " ")
}
