package broker_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
)

func TestClientProducesAndConsumesUnderEachKindOfLogin(t *testing.T) {
	b := startSecured(t, "listener.name.ssl.ssl.principal.mapping.rules=RULE:CN=(.*),O=Weir/$1/")
	b.admin.putUser("alice")
	b.admin.grant("alice", "Write Topic topic-*", "Read Topic topic-*", "Read Group topic-*")
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	roundTrip := func(listener int, opts ...kgo.Opt) {
		tp, value := newTopic(b.admin, 1), strings.Repeat("0123456789", 50_000) // which leaves as a range of its file
		cl := kgoClient(t, b.Addrs()[listener:][:1], append(opts,
			kgo.ConsumeTopics(tp.name), kgo.ConsumerGroup(tp.name), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.FetchMaxWait(10*time.Millisecond))...)
		must(t, cl.ProduceSync(ctx, &kgo.Record{Topic: tp.name, Value: []byte(value)}).FirstErr())
		fetches := cl.PollRecords(ctx, 1)
		must(t, fetches.Err())
		wantEqual(t, "value", string(fetches.Records()[0].Value), value)
		must(t, cl.CommitUncommittedOffsets(ctx))
		if err := cl.ProduceSync(ctx, &kgo.Record{Topic: "other"}).FirstErr(); !errors.Is(err, kerr.TopicAuthorizationFailed) {
			t.Errorf("another topic gave %v", err)
		}
		cl.Close()
	}
	for _, m := range mechanismsOf("alice", password) {
		roundTrip(onSASLSSL, kgo.SASL(m), kgo.DialTLSConfig(b.ca.trusting("")))
	}
	roundTrip(onSSL, kgo.DialTLSConfig(b.ca.trusting(b.ca.issue("alice"))))
}

func TestEachMechanismAfterEachHandshake(t *testing.T) {
	b, _, _, _ := withAlice(t, "Describe Topic mine")
	for version := range int16(2) {
		for i, m := range mechanismsOf("alice", password) {
			c := b.dial(onSASL + i%2)
			c.wantDone(&kmsg.ApiVersionsRequest{})
			_, err := c.logIn(m, version)
			must(t, err)
			wantListed(t, call[*kmsg.MetadataResponse](c, metadataFor(12)), "mine:1")

			var refusals []string
			for _, wrong := range [][2]string{{"alice", password + "?"}, {password, password}} { // people type it as their name too
				c := b.dial(onSASL)
				_, err := c.logIn(mechanismsOf(wrong[0], wrong[1])[i], version)
				if err == nil || version == 1 && !errors.Is(err, kerr.SaslAuthenticationFailed) {
					t.Fatalf("%s v%d as %q: got %v", m.Name(), version, wrong, err)
				}
				c.wantClosed()
				refusals = append(refusals, err.Error())
			}
			wantEqual(t, "the refusal of a user who does not exist", refusals[1], refusals[0])
		}
	}
}

func TestLoginOutOfTurn(t *testing.T) {
	b := startSecured(t, "listener.name.sasl_plaintext.sasl.enabled.mechanisms=SCRAM-SHA-512", "connection.failed.authentication.delay.ms=50")
	handshake := &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}
	wantAnswer(t, "without SASL", call[*kmsg.SASLHandshakeResponse](b.admin, handshake).ErrorCode, kerr.IllegalSaslState)

	c := b.dial(onSASL)
	wantAnswer(t, "without a handshake", call[*kmsg.SASLAuthenticateResponse](c, &kmsg.SASLAuthenticateRequest{}).ErrorCode, kerr.IllegalSaslState)
	resp := call[*kmsg.SASLHandshakeResponse](c, handshake)
	wantAnswer(t, "a mechanism that is off", resp.ErrorCode, kerr.UnsupportedSaslMechanism)
	wantEqual(t, "mechanisms", fmt.Sprint(resp.SupportedMechanisms), "[SCRAM-SHA-512]")
	c.wantClosed()

	c = b.dial(onSASLSSL)
	c.wantDone(handshake)
	wantAnswer(t, "a second handshake", call[*kmsg.SASLHandshakeResponse](c, handshake).ErrorCode, kerr.IllegalSaslState)
	began, guess := time.Now(), &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte(password)}
	c.send(guess, guess)
	wantAnswer(t, "a malformed message", receive[*kmsg.SASLAuthenticateResponse](c, guess).ErrorCode, kerr.SaslAuthenticationFailed)
	wantEqual(t, "the refusal is held back", time.Since(began) >= 50*time.Millisecond, true)
	c.wantClosed()
}

func TestLoginIsRepeatedOnlyByItsUser(t *testing.T) {
	b := startSecured(t, "connections.max.reauth.ms=3600000")
	b.admin.putUser("alice")
	b.admin.putUser("bob")
	c := b.as("alice")
	lifetimeMs, err := c.logIn(mechanismsOf("alice", password)[0], 1)
	must(t, err)
	wantEqual(t, "lifetime", lifetimeMs, 3600000)
	c.wantDone(metadataFor(13))
	if _, err := c.logIn(mechanismsOf("bob", password)[0], 1); !errors.Is(err, kerr.SaslAuthenticationFailed) {
		t.Errorf("another user got %v", err)
	}
	c.wantClosed()

	c = b.as("alice")
	c.wantDone(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})
	c.wantTurnedAway(metadataFor(13))
}

// challenge begins a login by SCRAM, and returns the server's first message.
func (c *client) challenge(user string) (sasl.Session, []byte) {
	m := mechanismsOf(user, password)[0]
	session, first, err := m.Authenticate(c.t.Context(), "")
	must(c.t, err)
	c.wantDone(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: m.Name()})
	return session, call[*kmsg.SASLAuthenticateResponse](c, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: first}).SASLAuthBytes
}

// A repeated login has no time limit, so it could be kept half done against the day when the password changes.
func TestLoginDoesNotEndUnderAPasswordThatHasChangedSinceItBegan(t *testing.T) {
	b := startSecured(t)
	b.admin.putUser("alice")
	c := b.as("alice")
	session, challenge := c.challenge("alice")
	b.admin.wantDone(&kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: credentialsOf(t, "alice", password+" anew")})
	_, last, err := session.Challenge(challenge)
	must(t, err)
	wantAnswer(t, "the old password", call[*kmsg.SASLAuthenticateResponse](c, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: last}).ErrorCode, kerr.SaslAuthenticationFailed)
}

func TestUnknownUserHasOneSaltInItsClusterAndAnotherElsewhere(t *testing.T) {
	saltAt := func(addrs []string) string {
		_, challenge := dialAddr(t, addrs[onSASL]).challenge("nobody")
		_, salt, _ := strings.Cut(string(challenge), ",")
		return salt
	}
	c := startCluster(t, 2, newAuthority(t).settings()...)
	salt := saltAt(c.running[1].Addrs())
	wantEqual(t, "the salt at another broker", saltAt(c.running[2].Addrs()), salt)
	wantEqual(t, "another cluster has the same", saltAt(startSecured(t).Addrs()) == salt, false)
}

func TestLoginRunsOut(t *testing.T) {
	const lifetime = 100 * time.Millisecond
	b := startSecured(t, fmt.Sprint("connections.max.reauth.ms=", lifetime.Milliseconds()), "super.users=User:ANONYMOUS;User:alice")
	b.admin.putUser("alice")
	tp := newTopic(b.admin, 1)
	expired := func() *client {
		c := b.as("alice")
		<-time.After(lifetime)
		return c
	}
	expired().wantTurnedAway(metadataFor(13))
	expired().wantTurnedAway(tp.produceOf(batchOf("late")))
	tp.wantFetched(tp.fetchOf(0), "0:[]")
	eventually(t, "a request within a repeated login", func() bool {
		_, err := try[kmsg.Response](expired().as("alice"), metadataFor(13))
		return err == nil
	})
}

func TestOnlySmallFramesAndLittleTimeBeforeALogin(t *testing.T) {
	b, alice, mine, _ := withAlice(t, "Write Topic mine")
	for _, listener := range []int{onSASL, onSASLSSL} {
		c := b.dial(listener)
		_, err := c.Write(binary.BigEndian.AppendUint32(nil, 5000))
		must(t, err)
		c.wantClosed()
	}
	alice.wantDone(mine.produceOf(batchOf(strings.Repeat("x", 500_000))))
	busy := b.dial(onSASL)
	for range 16 {
		busy.wantDone(&kmsg.ApiVersionsRequest{})
	}
	busy.wantClosed()

	b = startSecured(t, "connection.login.timeout.ms=200")
	b.admin.putUser("alice")
	eventually(t, "a login in time", func() bool {
		alice = b.dial(onSASL)
		_, err := alice.logIn(mechanismsOf("alice", password)[0], 1)
		if err == nil {
			_, err = try[kmsg.Response](alice, metadataFor(13))
		}
		return err == nil
	})
	silent, noTLS := b.dial(onSASL), dialAddr(t, b.Addrs()[onSASLSSL])
	silent.wantClosed()
	noTLS.wantClosed()
	alice.wantDone(metadataFor(13))
}
