package config

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
)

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
		wantRefusedFromEverySource(t, setting, advice)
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
		b := mustParseLoaded(t, Sources{Environ: []string{"WEIR_SUPERUSER_FILE=" + path, "WEIR_ZOOKEEPER_DIGEST_FILE=" + path}})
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
