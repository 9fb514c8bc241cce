package broker

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"testing"
)

func TestSubjectsAreSpeltAsInJava(t *testing.T) {
	name := func(value string, oid ...int) pkix.AttributeTypeAndValue {
		return pkix.AttributeTypeAndValue{Type: oid, Value: value}
	}
	cn := func(value string) pkix.AttributeTypeAndValue { return name(value, 2, 5, 4, 3) }
	for want, subject := range map[string]pkix.RDNSequence{
		"O=x,CN=é,DC=org":                   {{name("org", 0, 9, 2342, 19200300, 100, 1, 25)}, {cn("é")}, {name("x", 2, 5, 4, 10)}},
		`CN=a\,O=x\+b`:                      {{cn("a,O=x+b")}},
		"CN=a+OU=b":                         {{cn("a"), name("b", 2, 5, 4, 11)}},
		"1.2.840.113549.1.9.1=#130161,CN=b": {{cn("b")}, {name("a", 1, 2, 840, 113549, 1, 9, 1)}},
	} {
		raw, err := asn1.Marshal(subject)
		if got := subjectOf(raw); got != want || err != nil {
			t.Errorf("got %q (%v), want %q", got, err, want)
		}
	}
}
