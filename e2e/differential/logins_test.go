//go:build e2e

package differential

import (
	"context"
	"maps"
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

const (
	password = "secret"
	// plainUser is in Kafka's settings, which is where it looks for those of PLAIN.
	plainUser = "plain"
)

// saslCaller has yet to log in.
func (s *sequence) saslCaller() caller { return s.newCaller(s.rig.kafkaSASL, s.rig.weirSASL) }

// connected asks whether both brokers still serve the caller, and compares that too.
func (c caller) connected() bool {
	c.call(&kmsg.MetadataRequest{Version: 1, Topics: []kmsg.MetadataRequestTopic{}})
	return c.toKafka.socket != nil
}

func (c caller) hangUp() {
	c.toKafka.close()
	c.toWeir.close()
}

// chance matches what each exchange of SCRAM makes up: the nonce, and the signature that the client checks.
var chance = regexp.MustCompile(`^([rv]=)[^,]+`)

// logIn takes each broker through an exchange of its own, and compares them step by step. It says
// whether they have let the caller in.
func (c caller) logIn(mechanism sasl.Mechanism, handshake int16) bool {
	if !succeeded(c.call(&kmsg.SASLHandshakeRequest{Version: handshake, Mechanism: mechanism.Name()})) {
		return false
	}
	req := deal[kmsg.SASLAuthenticateRequest](c.sequence)
	kafkas, weirs := c.toKafka.authenticate(mechanism, *req, handshake == 0), c.toWeir.authenticate(mechanism, *req, handshake == 0)
	for i := range min(len(kafkas), len(weirs)) { // if one ends sooner, it differs at its last step
		c.judge(exchange{c.sequence, req, kafkas[i], weirs[i]})
	}
	return succeeded(kafkas[len(kafkas)-1])
}

// authenticate returns a broker's answers up to the exchange's end, without what is left to chance.
func (c *conn) authenticate(mechanism sasl.Mechanism, req kmsg.SASLAuthenticateRequest, bare bool) (answers []kmsg.Response) {
	session, message, err := mechanism.Authenticate(context.Background(), c.addr)
	for done := false; !done; {
		check(c.t, err)
		var resp kmsg.Response
		if req.SASLAuthBytes = message; !bare {
			c.write(&req)
			resp = c.read(&req)
		} else if reply := c.exchangeBare(message); reply != nil {
			resp = &kmsg.SASLAuthenticateResponse{Version: req.Version, SASLAuthBytes: reply}
		}
		if answers = append(answers, resp); !succeeded(resp) {
			break
		}
		reply := &resp.(*kmsg.SASLAuthenticateResponse).SASLAuthBytes
		done, message, err = session.Challenge(*reply)
		*reply = chance.ReplaceAll(*reply, []byte("$1"))
	}
	check(c.t, err)
	return answers
}

func scram256(user, password string) sasl.Mechanism {
	return scram.Auth{User: user, Pass: password}.AsSha256Mechanism()
}

func scram512(user, password string) sasl.Mechanism {
	return scram.Auth{User: user, Pass: password}.AsSha512Mechanism()
}

func plainLogin(user, password string) sasl.Mechanism {
	return plain.Auth{User: user, Pass: password}.AsMechanism()
}

// playLogins logs in with each mechanism and handshake, rightly and wrongly, once and again.
func playLogins(s *sequence) {
	user, other := s.name("a=b,c"), s.name("other")
	for _, name := range []string{user, other, plainUser} {
		s.addUser(name, 1)
		s.addUser(name, 2)
	}
	for _, handshake := range s.rig.versions[kmsg.SASLHandshake.Int16()] {
		for _, way := range []struct {
			mechanism func(user, password string) sasl.Mechanism
			user      string
		}{{scram256, user}, {scram512, user}, {plainLogin, plainUser}} {
			for _, attempt := range [][2]string{{way.user, password}, {way.user, "wrong"}, {"nobody", password}} {
				c, right := s.saslCaller(), attempt == [2]string{way.user, password}
				mechanism := way.mechanism(attempt[0], attempt[1])
				if in := c.logIn(mechanism, handshake); in != right || c.connected() != right {
					s.t.Errorf("%s with %q after SaslHandshake v%d: logged in is %t", mechanism.Name(), attempt, handshake, in)
				}
			}
		}
	}
	for _, again := range []string{user, other} {
		c := s.saslCaller()
		if !c.logIn(scram256(user, password), 1) || c.logIn(scram256(again, password), 1) != (again == user) || c.connected() != (again == user) {
			s.t.Errorf("a connection of %s logged in again as %s, or failed to", user, again)
		}
	}
	s.stepOutOfTurn(user)
}

func (s *sequence) stepOutOfTurn(user string) {
	handshake := func(mechanism string) kmsg.Request {
		return &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism}
	}
	say := func(message string) kmsg.Request {
		return &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte(message)}
	}
	for _, requests := range [][]kmsg.Request{
		{handshake("GSSAPI"), handshake("PLAIN")},
		{handshake("PLAIN"), say("no separators"), say("")},
		{handshake("PLAIN"), say("other\x00" + plainUser + "\x00" + password), say("")},
		{handshake("SCRAM-SHA-256"), say("n,,r=nonce"), say("")},
		{handshake("SCRAM-SHA-256"), &kmsg.HeartbeatRequest{}},
		{&kmsg.ApiVersionsRequest{}, handshake("PLAIN"), say("\x00" + plainUser + "\x00" + password), say("")},
	} {
		c := s.saslCaller()
		for _, req := range requests {
			c.call(req)
		}
	}
	c := s.saslCaller()
	c.logIn(scram512(user, password), 1)
	c.call(say(""))
	c.connected()
}

// playStranger sends every version of every API that Weir advertises, without logging in.
func playStranger(s *sequence) {
	w, versions := walker{caller: s.saslCaller(), topics: []*topic{{name: s.name("unknown"), id: unknownTopicID}}}, advertised(s.t, s.rig.weirAddr)
	for _, key := range slices.Sorted(maps.Keys(versions)) {
		for _, version := range versions[key] {
			w.call(w.request(key, version))
			if answered := w.toKafka.socket != nil; answered != (key == kmsg.ApiVersions.Int16() || key == kmsg.SASLHandshake.Int16()) {
				s.t.Errorf("%s v%d before a login: answered is %t", kmsg.NameForKey(key), version, answered)
			}
			w.hangUp()
		}
	}
}

// playUnsecured asks brokers without security for what needs it.
func playUnsecured(s *sequence) {
	s.run(15, s.createACLs, s.describeACLs, s.deleteACLs)
	for range 3 {
		handshake := deal[kmsg.SASLHandshakeRequest](s)
		handshake.Mechanism = "PLAIN"
		s.probe(handshake)
		s.probe(deal[kmsg.SASLAuthenticateRequest](s))
	}
}
