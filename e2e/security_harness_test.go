//go:build e2e

package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/internal/certs"
	"github.com/weir-mq/weir/internal/testca"
)

const (
	adminUser, appUser = "admin", "app"
	appSubject         = "CN=app,O=Weir"
	// appPrefix starts the topics, groups and transactional ids that admit allows.
	appPrefix = "app."
)

// secrets are a test's certificates and passwords. Its methods end the test on any error.
type secrets struct {
	t                    *testing.T
	server, client       certs.Files
	password, digestWord string // of every user, and of ZooKeeper's digest
	adminWay             way    // set by listen
}

func newSecrets(t *testing.T) *secrets {
	t.Helper()
	s := &secrets{t: t, password: rand.Text(), digestWord: rand.Text()}
	authority, err := testca.New(t.TempDir())
	check(t, err)
	s.server, err = authority.Issue("server")
	check(t, err)
	s.client, err = authority.Issue(appUser)
	check(t, err)
	return s
}

func (s *secrets) brokerFlags() []string {
	return []string{
		"--tls-cert", s.server.Certificate, "--tls-ca", s.server.Authorities, set("superuser.file", writeLines(s.t, adminUser+":"+s.password)),
		set("connection.login.timeout.ms", patience.Milliseconds()), // a JVM's first handshake is slow on a busy machine
	}
}

func (s *secrets) digestFlag() string {
	return set("zookeeper.digest.file", writeLines(s.t, "weir:"+s.digestWord))
}

// A way is one way for a client to connect.
type way struct{ protocol, mechanism string } // with no mechanism, the client shows its certificate

func (w way) String() string { return strings.TrimSuffix(w.protocol+"."+w.mechanism, ".") }
func (w way) usesTLS() bool  { return strings.HasSuffix(w.protocol, "SSL") }

var usualWay = way{"SASL_SSL", "SCRAM-SHA-512"}

// listen changes the protocol at a broker's address, and has the harness connect there as the administrator.
func (s *secrets) listen(b *launch.Broker, protocol string, others ...string) {
	b.Argv = append(b.Argv, "--listen", strings.Join(append([]string{protocol + "://" + b.Addr}, others...), ","))
	s.adminWay = way{protocol, usualWay.mechanism}
	b.Options = s.franzOptions(s.adminWay, adminUser)
}

func (s *secrets) franzOptions(w way, user string) (opts []kgo.Opt) {
	s.t.Helper()
	files := s.client
	if login := (scram.Auth{User: user, Pass: s.password}); w.mechanism != "" {
		files.Certificate = ""
		opts = append(opts, kgo.SASL(map[string]sasl.Mechanism{
			"SCRAM-SHA-256": login.AsSha256Mechanism(), "SCRAM-SHA-512": login.AsSha512Mechanism(),
			"PLAIN": plain.Auth{User: user, Pass: s.password}.AsMechanism(),
		}[w.mechanism]))
	}
	if w.usesTLS() {
		material, err := files.Load()
		check(s.t, err)
		opts = append(opts, kgo.DialTLSConfig(material.Client()))
	}
	return opts
}

// reach stands for a broker as one user gets to it, for the helpers that connect to one.
func (s *secrets) reach(w way, addr, user string) *launch.Broker {
	s.t.Helper()
	return &launch.Broker{Addr: addr, Options: s.franzOptions(w, user)}
}

// javaProperties returns the path of a file for the Java client.
func (s *secrets) javaProperties(w way, addr, user string) string {
	lines := []string{"bootstrap.servers=" + addr, "security.protocol=" + w.protocol}
	if w.usesTLS() {
		lines = append(lines, "ssl.truststore.type=PEM", "ssl.truststore.location="+s.client.Authorities)
	}
	module := "scram.ScramLoginModule"
	switch w.mechanism {
	case "":
		return writeLines(s.t, append(lines, "ssl.keystore.type=PEM", "ssl.keystore.location="+s.client.Certificate)...)
	case "PLAIN":
		module = "plain.PlainLoginModule"
	}
	return writeLines(s.t, append(lines, "sasl.mechanism="+w.mechanism,
		fmt.Sprintf("sasl.jaas.config=org.apache.kafka.common.security.%s required username=%q password=%q;", module, user, s.password))...)
}

func (s *secrets) kcatProperties(w way, addr, user string) string {
	lines := []string{"bootstrap.servers=" + addr, "security.protocol=" + w.protocol}
	if w.usesTLS() {
		lines = append(lines, "ssl.ca.location="+s.client.Authorities)
	}
	if w.mechanism == "" {
		return writeLines(s.t, append(lines, "ssl.certificate.location="+s.client.Certificate, "ssl.key.location="+s.client.Certificate)...)
	}
	return writeLines(s.t, append(lines, "sasl.mechanism="+w.mechanism, "sasl.username="+user, "sasl.password="+s.password)...)
}

// asAdmin prepares a client command for a broker that has been through listen.
func (s *secrets) asAdmin(b *launch.Broker, args ...string) *exec.Cmd {
	return command(s.t, released(s.t), append(args, "--config", s.javaProperties(s.adminWay, b.Addr, adminUser))...)
}

// admit makes a user, and lets it and the client's certificate use whatever starts with appPrefix.
func (s *secrets) admit(b *launch.Broker, user string) {
	s.t.Helper()
	run(s.t, s.asAdmin(b, "user", "create", user, "--new-password-file", writeLines(s.t, s.password)), nil)
	run(s.t, s.asAdmin(b, "acl", "create", "--allow-principal", user, "--allow-principal", appSubject, "--operation", "read,write",
		"--resource-pattern-type", "prefixed", "--topic", appPrefix, "--group", appPrefix, "--transactional-id", appPrefix), nil)
}

// wantUntold checks all that brokers have printed, and their command lines, for the secrets and for more.
func (s *secrets) wantUntold(brokers []*launch.Broker, more ...string) {
	s.t.Helper()
	key, err := os.ReadFile(s.server.Certificate)
	check(s.t, err)
	for _, b := range brokers {
		output := b.Log()
		if !strings.Contains(output, "Weir is listening") {
			s.t.Fatalf("this is not a broker's output: %s", output)
		}
		for _, secret := range append(more, s.password, s.digestWord, strings.Split(string(key), "\n")[2]) {
			if strings.Contains(fmt.Sprint(output, b.Argv), secret) {
				s.t.Errorf("broker %d has given away %q", b.ID, secret)
			}
		}
	}
}
