package scram

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
)

// An exchange fails with one of these. Neither quotes what the client sent, which may be a password.
var (
	ErrWrong     = errors.New("wrong user name or password")
	errMalformed = errors.New("the message is not what the mechanism asks for")
)

var (
	encoding = base64.StdEncoding
	unescape = strings.NewReplacer("=2C", ",", "=3D", "=")
)

// An Exchange is one attempt to authenticate. It is of no use after an error, or once it is done.
type Exchange struct {
	Mechanism string
	// Lookup is asked at each message, so a password that is changed meanwhile does not log in.
	Lookup func(user string) Credentials
	// DecoyKey is the secret from which an unknown user gets a salt. All servers must keep the same,
	// since a real user's salt does not vary either.
	DecoyKey string
	// User is who the client says that it is, which is proved only when the exchange is done.
	User string

	header, nonce, transcript string
}

// Step answers the client's next message.
func (e *Exchange) Step(message []byte) (reply []byte, done bool, err error) {
	switch {
	case e.Mechanism == Plain:
		err = e.plain(string(message))
		return nil, err == nil, err
	case e.nonce == "":
		reply, err = e.challenge(string(message))
		return reply, false, err
	}
	reply, err = e.verify(string(message))
	return reply, err == nil, err
}

func (e *Exchange) plain(message string) error {
	fields := strings.Split(message, "\x00") // who to act as, the user, the password
	if len(fields) != 3 {
		return errMalformed
	}
	if e.User = fields[1]; fields[0] != "" && fields[0] != e.User || !e.Lookup(e.User).Match(fields[2]) {
		return ErrWrong
	}
	return nil
}

// challenge answers "n,[a=USER],n=USER,r=NONCE[,extensions]".
func (e *Exchange) challenge(message string) ([]byte, error) {
	fields := strings.SplitN(message, ",", 5)
	if len(fields) < 4 || fields[0] != "n" && fields[0] != "y" {
		return nil, errMalformed
	}
	user, named := strings.CutPrefix(fields[2], "n=")
	nonce, _ := strings.CutPrefix(fields[3], "r=")
	if !named || nonce == "" || nonce == fields[3] || fields[1] != "" && fields[1] != "a="+user {
		return nil, errMalformed
	}
	e.User, e.header, e.nonce = unescape.Replace(user), fields[0]+","+fields[1]+",", nonce+rand.Text()
	credential := e.Lookup(e.User).orDecoy(e.Mechanism, e.User, e.DecoyKey)
	reply := fmt.Sprintf("r=%s,s=%s,i=%d", e.nonce, encoding.EncodeToString(credential.Salt), credential.Iterations)
	e.transcript = message[len(e.header):] + "," + reply
	return []byte(reply), nil
}

// verify answers "c=HEADER,r=NONCE[,extensions],p=PROOF".
func (e *Exchange) verify(message string) ([]byte, error) {
	signed, encodedProof, _ := strings.Cut(message, ",p=")
	rest, bound := strings.CutPrefix(signed, "c="+encoding.EncodeToString([]byte(e.header))+",r=")
	nonce, _, _ := strings.Cut(rest, ",")
	proof, err := encoding.DecodeString(encodedProof)
	h := hashes[e.Mechanism]
	if err != nil || !bound || !strings.HasSuffix(nonce, e.nonce) || len(proof) != h().Size() {
		return nil, errMalformed
	}
	credential, transcript := e.Lookup(e.User)[e.Mechanism], e.transcript+","+signed
	subtle.XORBytes(proof, proof, sign(h, credential.StoredKey, transcript))
	if !hmac.Equal(digest(h, proof), credential.StoredKey) {
		return nil, ErrWrong
	}
	return encoding.AppendEncode([]byte("v="), sign(h, credential.ServerKey, transcript)), nil
}
