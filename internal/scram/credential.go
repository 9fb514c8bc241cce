// Package scram is the server's side of SCRAM (RFC 5802 and 7677) and of PLAIN (RFC 4616), both
// against credentials from which no password can be read.
//
// As in Kafka, names and passwords are used as their UTF-8 bytes, with no SASLprep. No library is used
// because librdkafka before 2.6.1 repeats its nonce, which they rightly refuse and Kafka takes.
package scram

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"hash"
)

// The mechanisms, by their names in SASL.
const (
	SHA256 = "SCRAM-SHA-256"
	SHA512 = "SCRAM-SHA-512"
	Plain  = "PLAIN"
)

// Kafka's bounds on a credential's iterations, and ours on its salt and a user's name.
const (
	MinIterations = 4096
	MaxIterations = 16384
	maxSaltBytes  = 256
	MaxNameBytes  = 255
)

// saltBytes is the length of the salts that are made here, and of those that weir user makes.
const saltBytes = 24

var hashes = map[string]func() hash.Hash{SHA256: sha256.New, SHA512: sha512.New}

// A Credential is what a server keeps of one password for one mechanism.
type Credential struct {
	Salt       []byte `json:"salt"`
	Iterations int    `json:"iterations"`
	StoredKey  []byte `json:"stored_key"`
	ServerKey  []byte `json:"server_key"`
}

// Credentials are one user's, by mechanism.
type Credentials map[string]Credential

// FromSalted makes a credential of a password that a client has salted.
func FromSalted(mechanism string, salt []byte, iterations int, salted []byte) (Credential, error) {
	h := hashes[mechanism]
	switch {
	case iterations < MinIterations || iterations > MaxIterations:
		return Credential{}, fmt.Errorf("the iterations must be from %d to %d", MinIterations, MaxIterations)
	case len(salt) == 0 || len(salt) > maxSaltBytes || len(salted) != h().Size():
		return Credential{}, fmt.Errorf("the salt must have from 1 to %d bytes, and the salted password %d", maxSaltBytes, h().Size())
	}
	return Credential{salt, iterations, digest(h, sign(h, salted, "Client Key")), sign(h, salted, "Server Key")}, nil
}

// FromPassword makes a credential for each mechanism.
func FromPassword(password string) (Credentials, error) {
	all := Credentials{}
	for mechanism := range hashes {
		salt := make([]byte, saltBytes)
		rand.Read(salt)
		c, err := derive(mechanism, password, salt, MinIterations)
		if err != nil {
			return nil, err
		}
		all[mechanism] = c
	}
	return all, nil
}

func derive(mechanism, password string, salt []byte, iterations int) (Credential, error) {
	h := hashes[mechanism]
	salted, err := pbkdf2.Key(h, password, salt, iterations, h().Size())
	if err != nil {
		return Credential{}, err
	}
	return FromSalted(mechanism, salt, iterations, salted)
}

// Match says whether a password is that of one of the credentials. With none, it takes as long to say no.
func (all Credentials) Match(password string) bool {
	for mechanism := range hashes {
		c := all.orDecoy(mechanism, "", "")
		if tried, err := derive(mechanism, password, c.Salt, c.Iterations); err == nil && hmac.Equal(tried.StoredKey, c.StoredKey) {
			return true
		}
	}
	return false
}

// orDecoy gives a user who has no credential one that nothing matches, so that a failed attempt does
// not tell who exists.
func (all Credentials) orDecoy(mechanism, user, key string) Credential {
	if c, ok := all[mechanism]; ok {
		return c
	}
	return Credential{Salt: sign(sha256.New, []byte(key), "decoy"+mechanism+user)[:saltBytes], Iterations: MinIterations}
}

func sign(h func() hash.Hash, key []byte, text string) []byte {
	mac := hmac.New(h, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func digest(h func() hash.Hash, data []byte) []byte {
	sum := h()
	sum.Write(data)
	return sum.Sum(nil)
}
