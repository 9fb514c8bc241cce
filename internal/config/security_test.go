package config

import (
	"crypto/tls"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"
)

func TestListenersHaveTheirOwnSettings(t *testing.T) {
	b := mustParse(t, mustLoad(t, Sources{
		File: writeFile(t, `
listeners=outside://:9093,IN_SIDE://127.0.0.1:9094,SASL_PLAINTEXT://localhost:9095
listener.security.protocol.map=OUTSIDE:SASL_SSL,in_side:SSL
advertised.listeners=OUTSIDE://a.example:443
inter.broker.listener.name=in_side
connections.max.reauth.ms=1000
listener.name.outside.sasl.enabled.mechanisms=SCRAM-SHA-512
listener.name.outside.ssl.enabled.protocols=TLSv1.3
listener.name.outside.ssl.keystore.location=outside.pem
listener.name.IN_SIDE.ssl.client.auth=none
listener.name.in_side.ssl.principal.mapping.rules=DEFAULT`),
		Environ: []string{"WEIR_LISTENER_NAME_IN_SIDE_SSL_CLIENT_AUTH=required"},
		Set:     Values{"listener.name.OUTSIDE.ssl.keystore.location": "newer.pem"},
		Flags:   map[string]string{"tls-cert": "all.pem"},
	}).Values)
	var got []string
	for _, l := range b.Listeners {
		got = append(got, fmt.Sprintln(l.Name, l.Advertise, l.TLS, l.SASL, l.Files.Certificate, l.ClientAuth, l.MinTLSVersion == tls.VersionTLS13, len(l.Mechanisms)))
	}
	wantEqual(t, got, []string{
		"OUTSIDE a.example:443 true true newer.pem none true 1\n",
		"IN_SIDE 127.0.0.1:9094 true false all.pem required false 3\n",
		"SASL_PLAINTEXT localhost:9095 false true all.pem none false 3\n",
	})
	wantEqual(t, []any{b.PeerListener == &b.Listeners[1], b.Listeners[2].ReauthAfter}, []any{true, time.Second})
}

// valuesOf reads "name=value name=value".
func valuesOf(settings string) Values {
	values := Values{}
	for _, setting := range strings.Fields(settings) {
		name, value, _ := strings.Cut(setting, "=")
		values[name] = value
	}
	return values
}

func TestWhatTurnsSecurityOn(t *testing.T) {
	const ssl = "ssl.keystore.location=a listeners=SSL://"
	for settings, want := range map[string]bool{
		"":                  false,
		ssl + "localhost:1": false,
		ssl + "localhost:1 ssl.client.auth=requested":                   true,
		ssl + ":1 ssl.client.auth=required":                             true,
		"listeners=localhost:1,SASL_PLAINTEXT://:2 http.listener=:3":    true,
		"listeners=SASL_PLAINTEXT://:1 zookeeper.connect=localhost:2":   true,
		"authorizer.class.name=kafka.security.authorizer.AclAuthorizer": true,
	} {
		if got := mustParse(t, valuesOf(settings)).Security.On; got != want {
			t.Errorf("%s: got %v", settings, got)
		}
	}
}

func TestSettingsThatWouldNotProtectAreRefused(t *testing.T) {
	for settings, want := range map[string]string{
		"listeners=CONTROLLER://localhost:1":                                   "has no protocol",
		"listeners=localhost:1,plaintext://localhost:2":                        "two listeners are named PLAINTEXT",
		"listeners=SSL://localhost:1":                                          "--tls-cert",
		"http.listener=https://localhost:1":                                    "--tls-cert",
		"listeners=SSL://:1 ssl.keystore.location=a ssl.client.auth=requested": "could reach :1",
		"listeners=SASL_PLAINTEXT://:1,PLAINTEXT://:2":                         "could reach :2",
		"listeners=SASL_PLAINTEXT://:1 sasl.enabled.mechanisms=":               "at least one",
		"listener.name.sasl_sls.ssl.client.auth=required":                      "not among listeners",
		"inter.broker.listener.name=SSL":                                       "not among listeners",
		"advertised.listeners=SSL://a:1":                                       "not among listeners",
		"ssl.enabled.protocols=TLSv1.1":                                        "TLSv1.2 and TLSv1.3",
		"ssl.principal.mapping.rules=RULE:(/x/":                                "missing closing )",
		"super.users=User:a;b":                                                 "User:NAME",
		"max.connections.per.ip.overrides=localhost:1":                         "IP:COUNT",
		"superuser=a:b superuser.file=c":                                       "only one of",
		"listeners=SASL_PLAINTEXT://:1 zookeeper.connect=zk.example:1/weir":    "WEIR_ZOOKEEPER_DIGEST",
		"zookeeper.connect=zk.example:1 zookeeper.digest=a:b":                  "a chroot",
		"zookeeper.ssl.truststore.location=a":                                  "zookeeper.ssl.client.enable",
	} {
		_, err := ParseBroker(valuesOf(settings))
		wantError(t, err, want)
	}
	_, err := ParseBroker(valuesOf("zookeeper.connect=localhost:1/weir zookeeper.set.acl=true"))
	wantError(t, err, "no login to close")
	_, err = ParseBroker(valuesOf("listeners=SASL_PLAINTEXT://:1 zookeeper.connect=zk.example:1/weir zookeeper.digest=a:b zookeeper.set.acl=false"))
	wantError(t, err, "remove zookeeper.set.acl=false")
	wantError(t, ValidateDynamic(valuesOf("super.users=User:a")), "set it at start-up")
	wantError(t, ValidateDynamic(valuesOf("listener.name.ssl.ssl.client.auth=none")), "set it at start-up")
}

func TestSettingsThatNoListenerAppliesAreRefused(t *testing.T) {
	const both = "listeners=localhost:1,SASL_SSL://localhost:2 ssl.keystore.location=a "
	for settings, want := range map[string]string{
		"ssl.keystore.location=a":                                "--tls-cert (ssl.keystore.location) would encrypt nothing",
		"listeners=SASL_PLAINTEXT://:1 ssl.client.auth=required": "ssl.client.auth would encrypt nothing",
		"sasl.enabled.mechanisms=PLAIN":                          "no listener with SASL",
		"superuser=a:b":                                          "no listener asks for a login",

		both + "listener.name.plaintext.connections.max.reauth.ms=1":                                "no listener with SASL",
		both + "listener.name.plaintext.ssl.client.auth=required http.listener=https://localhost:3": "would encrypt nothing",
	} {
		wantError(t, mustParse(t, valuesOf(settings)).CheckSecurityInUse(), want)
	}
	for _, settings := range []string{
		"ssl.keystore.location=a http.listener=https://localhost:1",
		"ssl.client.auth=none ssl.keystore.type=PEM ssl.keystore.location=",
		both + "superuser=a:b listener.name.sasl_ssl.sasl.enabled.mechanisms=PLAIN listener.name.sasl_ssl.ssl.client.auth=required",
	} {
		if err := mustParse(t, valuesOf(settings)).CheckSecurityInUse(); err != nil {
			t.Errorf("%s: %v", settings, err)
		}
	}
}

func TestUnimplementedSecuritySettingsStopTheStartWithAdvice(t *testing.T) {
	for setting, advice := range map[string]string{
		"ssl.keystore.type=JKS":                                 usePEM,
		"ssl.truststore.type=PKCS12":                            usePEM,
		"zookeeper.ssl.truststore.type=JKS":                     usePEM,
		"listener.name.ssl.ssl.keystore.type=JKS":               usePEM,
		"ssl.keystore.password=hunter2":                         usePEM,
		"ssl.key.password=hunter2":                              usePEM,
		"ssl.keystore.key=hunter2":                              usePEM,
		"zookeeper.ssl.keystore.password=hunter2":               usePEM,
		"sasl.enabled.mechanisms=PLAIN,GSSAPI":                  useSCRAM,
		"sasl.kerberos.service.name=kafka":                      useSCRAM,
		"sasl.oauthbearer.jwks.endpoint.url=x":                  useSCRAM,
		"listener.name.sasl_ssl.plain.sasl.jaas.config=hunter2": useSCRAM,
		"delegation.token.secret.key=hunter2":                   useSCRAM,
		"authorizer.class.name=com.example.Own":                 useACLs,
		"listener.name.ssl.principal.builder.class=x":           useACLs,
		"ssl.cipher.suites=x":                                   "safe ciphers",
		"listener.name.sasl_ssl.ssl.cipher.suites=x":            "safe ciphers",
		"security.protocol=SSL":                                 "--listen SASL_SSL",
	} {
		name, value, _ := strings.Cut(setting, "=")
		for _, from := range []Sources{{File: writeFile(t, setting)}, {Set: Values{name: value}}, {Environ: []string{variable(name) + "=" + value}}} {
			_, err := Load(from)
			if err == nil || !strings.Contains(err.Error(), advice) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s from %+v: got %v, want %q and no secret", setting, from, err, advice)
			}
		}
	}
}

func TestPasswordsAreNeverShown(t *testing.T) {
	for _, name := range []string{"superuser", "zookeeper.digest"} {
		l := mustLoad(t, Sources{Environ: []string{variable(name) + "=root:hunter2"}})
		b := mustParse(t, l.Values)
		_, malformed := Load(Sources{Environ: []string{variable(name) + "=hunter2"}})
		_, malformedFile := Load(Sources{Set: Values{name + ".file": writeFile(t, "hunter2")}})
		_, twoLines := Load(Sources{Set: Values{name + ".file": writeFile(t, "root\nhunter2")}})
		_, onCommandLine := Load(Sources{Set: Values{name: "root:hunter2"}})
		wantError(t, malformed, "NAME:PASSWORD")
		wantError(t, malformedFile, "NAME:PASSWORD")
		wantError(t, twoLines, "one line")
		wantError(t, onCommandLine, "can read a command line")
		shown := fmt.Sprint(l.Effective(), b.DescribeBroker(Dynamic{}), b.Security, b.Cluster, malformed, malformedFile, twoLines, onCommandLine)
		wantEqual(t, strings.Contains(shown, "hunter2"), false)
	}
}

func TestPasswordFilesAsPeopleSaveThem(t *testing.T) {
	for _, content := range []string{"a:b: c", "a:b: c\n", "a:b: c\r\n\r\n", "\ufeffa:b: c\r\n", "\xff\xfea\x00:\x00b\x00:\x00 \x00c\x00\r\x00\n\x00"} {
		path := writeFile(t, content)
		b := mustParse(t, mustLoad(t, Sources{Environ: []string{"WEIR_SUPERUSER_FILE=" + path, "WEIR_ZOOKEEPER_DIGEST_FILE=" + path}}).Values)
		for _, login := range []Login{b.Security.Superuser, b.Cluster.Digest} {
			wantEqual(t, []string{login.Name, login.Password}, []string{"a", "b: c"})
		}
	}
}

func TestLimitsOfAddresses(t *testing.T) {
	s := mustParse(t, valuesOf("max.connections.per.ip=5 max.connections.per.ip.overrides=192.0.2.1:0,[::1]:7,2001:db8::1:9")).Security
	for addr, want := range map[string]int{"192.0.2.1": 0, "::1": 7, "2001:db8::1": 9, "192.0.2.2": 5} {
		wantEqual(t, s.MaxConnectionsFrom(netip.MustParseAddr(addr)), want)
	}
}

func TestPrincipalRules(t *testing.T) {
	const rules = `RULE:^CN=(.*?),OU=Services.*$/$1/, RULE:^CN=(.*?),OU=(.*?),O=x$/$1_at_$2/L,RULE:CN=a\/(b{1,2})/c\/$1/U`
	for _, c := range [][3]string{
		{rules, "CN=Billing,OU=Services,O=x", "Billing"},
		{rules, "CN=Ann,OU=Admin,O=x", "ann_at_admin"},
		{rules, "CN=a/bb", "C/BB"},
		{rules, "O=y,CN=a/b", ""},
		{rules + ",DEFAULT", "O=y,CN=$1", "O=y,CN=$1"},
	} {
		wantEqual(t, mustParse(t, Values{"ssl.principal.mapping.rules": c[0]}).Listeners[0].PrincipalRules.User(c[1]), c[2])
	}
}
