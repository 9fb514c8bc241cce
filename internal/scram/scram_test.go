package scram

import (
	"bytes"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	client "github.com/twmb/franz-go/pkg/sasl/scram"
)

const user, password = "a=b,é", "pa:ss,wörd"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func oneUser(t testing.TB) func(string) Credentials {
	credentials, err := FromPassword(password)
	must(t, err)
	return func(name string) Credentials { return map[string]Credentials{user: credentials}[name] }
}

func converse(t *testing.T, m sasl.Mechanism, e *Exchange) error {
	session, message, err := m.Authenticate(t.Context(), "")
	must(t, err)
	for {
		reply, done, err := e.Step(message)
		if err != nil {
			return err
		}
		var satisfied bool
		satisfied, message, err = session.Challenge(reply)
		if must(t, err); done != satisfied {
			t.Fatal("only one side is done")
		} else if done {
			return nil
		}
	}
}

func TestExchangesWithAClient(t *testing.T) {
	lookup := oneUser(t)
	for _, c := range []struct {
		actAs, user, password string
		ok                    bool
	}{
		{"", user, password, true}, {"", user, password + " ", false}, {"", "nobody", password, false}, {"root", user, password, false},
	} {
		auth := client.Auth{Zid: c.actAs, User: c.user, Pass: c.password}
		for _, m := range []sasl.Mechanism{auth.AsSha256Mechanism(), auth.AsSha512Mechanism(), plain.Auth{Zid: c.actAs, User: c.user, Pass: c.password}.AsMechanism()} {
			e := &Exchange{Mechanism: m.Name(), Lookup: lookup}
			if err := converse(t, m, e); (err == nil) != c.ok || c.ok && e.User != user || !c.ok && c.actAs == "" && !errors.Is(err, ErrWrong) {
				t.Errorf("%s with %+v: got %v for %q", m.Name(), c, err, e.User)
			}
		}
	}
}

func TestOneCredentialServesItsMechanismAndPlain(t *testing.T) {
	only := Credentials{SHA512: oneUser(t)(user)[SHA512]}
	m := client.Auth{User: user, Pass: password}.AsSha256Mechanism()
	if err := converse(t, m, &Exchange{Mechanism: SHA256, Lookup: func(string) Credentials { return only }}); !errors.Is(err, ErrWrong) {
		t.Errorf("the other mechanism gave %v", err)
	}
	if !only.Match(password) || only.Match("") || Credentials(nil).Match("") {
		t.Error("PLAIN does not go by the one credential")
	}
}

func TestLastMessage(t *testing.T) {
	const first, header = "n=a=3Db=2Cé,r=ours", "c=biws,r="
	lookup, h := oneUser(t), hashes[SHA256]
	salted, err := pbkdf2.Key(h, password, lookup(user)[SHA256].Salt, MinIterations, h().Size())
	must(t, err)
	for signed, ok := range map[string]bool{
		header + "NONCE":        true,
		header + "oursNONCE":    true, // as librdkafka before 2.6.1 has it
		header + "NONCE,x=more": true,
		header + "ours":         false,
		header + "NONCEx":       false,
		"c=eSws,r=NONCE":        false, // another header than it began with
	} {
		e := &Exchange{Mechanism: SHA256, Lookup: lookup}
		challenge, _, err := e.Step([]byte("n,," + first))
		must(t, err)
		last, key := strings.Replace(signed, "NONCE", e.nonce, 1), sign(h, salted, "Client Key")
		subtle.XORBytes(key, key, sign(h, digest(h, key), first+","+string(challenge)+","+last))
		message := encoding.AppendEncode([]byte(last+",p="), key)
		if _, done, err := e.Step(message); done != ok {
			t.Errorf("%s: got %v", signed, err)
		}

		again := &Exchange{Mechanism: SHA256, Lookup: lookup}
		_, _, err = again.Step([]byte("n,," + first))
		if _, done, _ := again.Step(message); err != nil || done {
			t.Errorf("%s can be replayed (%v)", signed, err)
		}
	}
}

func TestChallengeDoesNotTellWhoExists(t *testing.T) {
	lookup := oneUser(t)
	saltFor := func(name string) string {
		reply, _, err := (&Exchange{Mechanism: SHA512, Lookup: lookup}).Step([]byte("n,,n=" + name + ",r=x"))
		must(t, err)
		_, rest, _ := strings.Cut(string(reply), ",")
		return rest
	}
	genuine, decoy := saltFor("a=3Db=2Cé"), saltFor("nobody")
	if len(decoy) != len(genuine) || decoy != saltFor("nobody") || decoy == saltFor("no one") {
		t.Errorf("a user gets %q, and others %q, %q and %q", genuine, decoy, saltFor("nobody"), saltFor("no one"))
	}
}

// FuzzExchange checks that no messages log in as a user whose password is unknown, or are quoted.
func FuzzExchange(f *testing.F) {
	proof := encoding.EncodeToString(make([]byte, 32))
	f.Add(uint8(0), []byte("n,,n=u,r=x"), []byte("c=biws,r=NONCE,p="+proof))
	f.Add(uint8(0), []byte("y,a=v,n=v,r=x,tokenauth=true"), []byte("c=eSxhPXYs,r=NONCE,p="+proof))
	f.Add(uint8(1), []byte("n,,n=,r=x"), []byte("c=biws,r=NONCE,p="))
	f.Add(uint8(1), []byte("p=tls-unique,,n=u,r="), []byte{})
	f.Add(uint8(2), []byte("\x00v\x00"), []byte{})
	f.Add(uint8(2), []byte("u\x00u"), []byte{})
	credentials, err := FromPassword(rand.Text())
	must(f, err)
	f.Fuzz(func(t *testing.T, mechanism uint8, first, last []byte) {
		e := &Exchange{Mechanism: []string{SHA256, SHA512, Plain}[mechanism%3], Lookup: func(name string) Credentials {
			return map[string]Credentials{"u": credentials}[name]
		}}
		_, done, err := e.Step(first)
		if err == nil && !done {
			_, done, err = e.Step(bytes.ReplaceAll(last, []byte("NONCE"), []byte(e.nonce)))
		}
		if done || err != ErrWrong && err != errMalformed { //nolint:errorlint // One that is wrapped could quote the client.
			t.Errorf("done is %v, with %v", done, err)
		}
	})
}
