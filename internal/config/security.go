package config

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/textfile"
)

// Security holds the settings that all listeners share.
type Security struct {
	// On says that requests are judged by ACLs, and that brokers prove themselves to each other.
	On          bool
	SuperUsers  []string
	OpenIfNoACL bool
	Superuser   Login

	LoginTimeout, FailureDelay time.Duration

	MaxConnectionsPerIP int
	addressLimits       map[netip.Addr]int
}

// MaxConnectionsFrom is the limit for one address.
func (s *Security) MaxConnectionsFrom(addr netip.Addr) int {
	if limit, ok := s.addressLimits[addr]; ok {
		return limit
	}
	return s.MaxConnectionsPerIP
}

func (s *Security) setAddressLimits(value string) { s.addressLimits, _ = parseAddressLimits(value) }

func parseAddressLimits(value string) (map[netip.Addr]int, bool) {
	limits := map[netip.Addr]int{}
	for _, item := range SplitList(value) {
		colon := strings.LastIndex(item, ":")
		addr, addrErr := netip.ParseAddr(strings.Trim(item[:max(colon, 0)], "[]"))
		limit, err := strconv.ParseUint(item[colon+1:], 10, 31)
		if addrErr != nil || err != nil {
			return nil, false
		}
		limits[addr.Unmap()] = int(limit)
	}
	return limits, true
}

// A Login is a name and a password, given in a setting or in a file. Its name is empty if neither was.
type Login struct {
	Name, Password string
	given, file    string
}

// String keeps the password out of whatever prints the settings.
func (l Login) String() string { return l.Name }

func (l *Login) settle(setting string) (err error) {
	if l.file != "" {
		if l.given != "" {
			return fmt.Errorf("give only one of %[1]s and %[1]s.file", setting)
		}
		if l.given, err = textfile.ReadLine(l.file); err == nil {
			l.given, err = namedSecret.check(strings.TrimSpace(l.given))
		}
		if err != nil {
			return fmt.Errorf("%s.file: %w", setting, err)
		}
	}
	l.Name, l.Password, _ = strings.Cut(l.given, ":")
	return nil
}

var (
	// A value of this type is never shown, and never taken from a command line.
	namedSecret = newRule(kmsg.ConfigTypePassword, "NAME:PASSWORD", func(value string) (string, bool) {
		name, password, _ := strings.Cut(value, ":")
		return value, value == "" || name != "" && password != ""
	})

	addressLimits = newRule(kmsg.ConfigTypeString, "a list of IP:COUNT", func(value string) (string, bool) {
		_, ok := parseAddressLimits(value)
		return value, ok
	})

	principalList = newRule(kmsg.ConfigTypeString, "a list of User:NAME, with semicolons", func(value string) (string, bool) {
		items := strings.Split(value, ";")
		for i := range items {
			items[i] = strings.TrimSpace(items[i])
		}
		return strings.Join(items, ";"), !slices.ContainsFunc(items, func(s string) bool { return s != "" && !strings.HasPrefix(s, "User:") })
	})

	onlyPEM     = oneOf("PEM").advising(usePEM)
	mechanisms  = listOf("a list of SCRAM-SHA-512, SCRAM-SHA-256 and PLAIN", `SCRAM-SHA-(256|512)|PLAIN`).advising(useSCRAM)
	authorizers = newRule(kmsg.ConfigTypeString, "Kafka's StandardAuthorizer or AclAuthorizer", func(value string) (string, bool) {
		return value, slices.Contains([]string{"", "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "kafka.security.authorizer.AclAuthorizer"}, value)
	}).advising(useACLs)
)

// What to do in place of what Weir does not implement.
const (
	usePEM   = "use PEM files with no password, named by ssl.keystore.location and ssl.truststore.location"
	useSCRAM = "use SCRAM or PLAIN with the users that weir user makes, or mutual TLS"
	useACLs  = "use the built-in ACLs, and ssl.principal.mapping.rules for principals"
)

// unimplemented has Kafka's other security settings. The first match counts.
var unimplemented = []struct {
	names  *regexp.Regexp
	advice string
}{
	{regexp.MustCompile(`(^|\.)ssl\.(key|keystore|truststore|keymanager|trustmanager)\.`), usePEM},
	{regexp.MustCompile(`(^|\.)ssl\.endpoint\.`), "remove it, since brokers prove themselves to each other with a secret in the metadata"},
	// A listener's name may have SSL or SASL in it, so those two words alone count last.
	{regexp.MustCompile(`(^|\.)sasl\.(jaas|kerberos|login|server|client|oauthbearer)\.|^delegation\.token\.|^password\.encoder\.`), useSCRAM},
	{regexp.MustCompile(`(^|\.)principal\.builder\.|^authorizer\.`), useACLs},
	{regexp.MustCompile(`(^|\.)ssl\.|^security\.providers`), "remove it, since Go's TLS chooses safe ciphers itself, or choose the versions with ssl.enabled.protocols"},
	{regexp.MustCompile(`(^|\.)sasl\.`), useSCRAM},
	{regexp.MustCompile(`^security\.`), "name each listener after its protocol, as in --listen SASL_SSL://HOST:PORT"},
}

// errUnimplemented is nil unless a name that is no setting of Weir's is about security.
func errUnimplemented(name string) error {
	for _, u := range unimplemented {
		if u.names.MatchString(name) {
			return fmt.Errorf("%.100q is a security setting that Weir does not implement: %s", name, u.advice)
		}
	}
	return nil
}

// settleSecurity refuses settings that would not protect what they seem to.
func (b *Broker) settleSecurity() error {
	s, c := &b.Security, &b.Cluster
	if err := errors.Join(s.Superuser.settle("superuser"), c.Digest.settle("zookeeper.digest")); err != nil {
		return err
	}
	s.On = s.On || slices.ContainsFunc(b.Listeners, func(l Listener) bool { return l.SASL || l.TLS && l.ClientAuth != "none" })
	hosts, chroot, _ := strings.Cut(c.ZooKeeper, "/")
	exposed := s.On && !b.Insecure && slices.ContainsFunc(SplitList(hosts), func(host string) bool { return !IsLoopback(host) })
	switch {
	case b.HTTP != "" && !IsLoopback(b.HTTP) && !s.On && !b.Insecure:
		return errExposed(b.HTTP)
	case b.HTTPS != nil && b.HTTPS.Files.Certificate == "":
		return errors.New("an https listener needs a certificate: give its PEM file with --tls-cert, and its key's with --tls-key")
	case c.Digest.Name != "" && c.SetACL && hosts != "" && strings.Trim(chroot, "/") == "":
		return errors.New("anyone can delete znodes at ZooKeeper's root: give --zookeeper a chroot, as in HOST:PORT/weir")
	case !c.TLS && (c.Files.Certificate != "" || c.Files.Authorities != ""):
		return errors.New("ZooKeeper's certificate files are given, but zookeeper.ssl.client.enable is not true")
	case c.SetACL && c.Digest.Name == "" && hosts != "" && b.static["zookeeper.set.acl"] != "":
		return errors.New("zookeeper.set.acl has no login to close the znodes with: set WEIR_ZOOKEEPER_DIGEST=NAME:PASSWORD")
	case exposed && c.Digest.Name == "":
		return fmt.Errorf(openZooKeeper, "set WEIR_ZOOKEEPER_DIGEST=NAME:PASSWORD")
	case exposed && !c.SetACL:
		return fmt.Errorf(openZooKeeper, "remove zookeeper.set.acl=false")
	}
	return nil
}

const openZooKeeper = "whoever reaches ZooKeeper could change the users and ACLs: %s, or allow it with --insecure"

// CheckSecurityInUse refuses a security setting that no listener would apply, and so would only make a port seem protected.
// It is apart from ParseBroker for the commands that open no port, and may be given a broker's file without its --listen.
func (b *Broker) CheckSecurityInUse() error {
	for _, given := range sortedNames(b.static) {
		listeners := b.Listeners
		owner, k, own := cutListener(given)
		if own {
			listeners = slices.DeleteFunc(slices.Clone(listeners), func(l Listener) bool { return l.Name != owner })
		} else if k = brokerKeys[given]; k.setting == nil || k.setting.listener == nil {
			continue
		}
		if value, _ := k.canonical(b.static[given]); value == k.setting.def {
			continue
		}
		if k.setting.flag != "" && !own {
			given = fmt.Sprintf("--%s (%s)", k.setting.flag, given)
		}
		switch ofTLS := strings.HasPrefix(k.name, "ssl."); {
		case ofTLS && (own || b.HTTPS == nil) && !slices.ContainsFunc(listeners, func(l Listener) bool { return l.TLS }):
			return fmt.Errorf("%s would encrypt nothing, since it applies to no listener with TLS: use --listen SSL://HOST:PORT or SASL_SSL://HOST:PORT, or remove it", given)
		case !ofTLS && !slices.ContainsFunc(listeners, func(l Listener) bool { return l.SASL }):
			return fmt.Errorf("%s applies to no listener with SASL: use --listen SASL_SSL://HOST:PORT, or remove it", given)
		}
	}
	if b.Security.Superuser.Name != "" && !b.Security.On {
		return errors.New("a superuser is given, but no listener asks for a login, so anyone could do anything: use --listen SASL_SSL://HOST:PORT, or remove it")
	}
	return nil
}
