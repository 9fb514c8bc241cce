package main

import (
	"crypto/tls"
	"crypto/x509"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	saslSSL    = "security.protocol=SASL_SSL\n"
	scramEntry = saslSSL + "sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required "
)

func propertiesFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "client.properties")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestClientPropertiesBecomeOptions(t *testing.T) {
	login := func(user, password string) clientOptions {
		return clientOptions{"tls": "true", "mechanism": defaultMechanism, "user": user, "password": password}
	}
	for text, want := range map[string]clientOptions{
		"bootstrap.servers=a:1, b:2\ngroup.id=g":               {"brokers": "a:1, b:2"},
		scramEntry + `username="a" password="b";`:              login("a", "b"),
		scramEntry + `password = 'b "c";' username=a ; `:       login("a", `b "c";`),
		scramEntry + `username="a" password="\\"b\\\\ c=d";`:   login("a", `"b\ c=d`),
		scramEntry + `username="a" password="b username='c'";`: login("a", "b username='c'"),
		saslSSL + "sasl.username=a\nsasl.password=b":           login("a", "b"),
		"\ufeffsecurity.protocol=ssl \r\nssl.keystore.type=PEM\r\nssl.keystore.location=k\r\nssl.endpoint.identification.algorithm=HTTPS": {
			"tls": "true", "tls-cert": "k",
		},
	} {
		if got, err := readClientProperties(propertiesFile(t, text)); err != nil || !maps.Equal(got, want) {
			t.Errorf("%q gave %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestWhatAClientCannotHonourIsRefusedWithAdvice(t *testing.T) {
	for text, advice := range map[string]string{
		"security.protocol=TLS":                            "must be PLAINTEXT, SSL",
		"security.protocl=SSL":                             "security.protocl is not implemented",
		"ssl.truststore.location=ca.pem":                   "no effect under security.protocol=PLAINTEXT",
		"security.protocol=SSL\nsasl.password=hunter2":     "no effect under security.protocol=SSL",
		saslSSL + "ssl.keystore.type=JKS":                  "use PEM files",
		saslSSL + "ssl.truststore.password=hunter2":        "use PEM files",
		saslSSL + "ssl.keystore.key=hunter2":               "use PEM files",
		saslSSL + "ssl.endpoint.identification.algorithm=": "can only be https",
		saslSSL + "sasl.kerberos.service.name=kafka":       "use SCRAM, PLAIN or mutual TLS",
		saslSSL: "a login needs a name",
		saslSSL + "sasl.jaas.config=a.Krb5LoginModule required;":                 "use PlainLoginModule or",
		scramEntry + `username="a" password="hunter2"`:                           "must have the form",
		scramEntry + `username="a" password="hunter2" tokenauth="true";`:         "no option but username and password",
		scramEntry + `username="a";`:                                             `user "a" needs a password`,
		scramEntry + `username="a" password="hunter2";` + "\nsasl.mechanism=GSS": "use SCRAM-SHA-512",
	} {
		options, err := readClientProperties(propertiesFile(t, text))
		if err == nil {
			_, err = options.login()
		}
		if err == nil || !strings.Contains(err.Error(), advice) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v, want %q and no password", text, err, advice)
		}
	}
}

func TestAnotherUserDoesNotInheritThePassword(t *testing.T) {
	options := clientOptions{"user": "admin", "password": "p", "tls-cert": "a", "tls-key": "k", "tls-ca": "c"}
	options.override(clientOptions{"user": "ann", "tls-cert": "b"})
	if want := (clientOptions{"user": "ann", "tls-cert": "b", "tls-ca": "c"}); !maps.Equal(options, want) {
		t.Errorf("got %v, want %v", options, want)
	}
}

func TestACertificateForAnotherNameIsExplained(t *testing.T) {
	err := &tls.CertificateVerificationError{Err: x509.HostnameError{Certificate: &x509.Certificate{DNSNames: []string{"other"}}, Host: "wanted"}}
	if why := (credentials{tls: new(tls.Config)}).whyRefused(t.Context(), "", err); !strings.Contains(why, "valid for other, not wanted") {
		t.Errorf("got %q", why)
	}
}

func TestEveryClientCommandTakesTLSAndALoginButNoPasswordAsAnArgument(t *testing.T) {
	for _, cmd := range leaves(rootCommand()) {
		brokers := cmd.Flag("brokers")
		isClient := brokers != nil && brokers.Shorthand == "b"
		for _, option := range clientOptionNames {
			if taken := cmd.Flag(option) != nil; option == "password" && taken || option != "password" && isClient && !taken {
				t.Errorf("%s: whether it takes --%s is %v", cmd.CommandPath(), option, taken)
			}
		}
	}
}
