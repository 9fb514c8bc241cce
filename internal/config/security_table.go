package config

import (
	"crypto/tls"
	"slices"
	"strings"
)

// securityTable lists the settings of TLS, authentication and ACLs.
var securityTable = []*setting{
	{
		name: "listener.security.protocol.map", rule: protocolMap,
		doc:    "The protocol of each listener that is not named after its own.",
		broker: func(b *Broker) any { return &b.protocolMap },
	}, {
		name: "inter.broker.listener.name", synonyms: []synonym{{"security.inter.broker.protocol", same}}, rule: text,
		doc:    "The listener at which the other brokers reach this one. Unset, it is the first.",
		broker: func(b *Broker) any { return &b.peerListener },
	}, {
		name: "max.connections.per.ip", rule: intFrom(0), def: maxInt,
		doc:    "The most connections from one address at a time, those of other brokers included.",
		broker: func(b *Broker) any { return &b.Security.MaxConnectionsPerIP },
	}, {
		name: "max.connections.per.ip.overrides", rule: addressLimits,
		doc:    "The same for single addresses.",
		broker: func(b *Broker) any { return b.Security.setAddressLimits },
	},

	// TLS.
	{
		name: "ssl.keystore.location", flag: "tls-cert", rule: text,
		doc:      "A PEM file with the broker's certificate and its chain. It is read again when it changes.",
		listener: func(l *Listener) any { return &l.Files.Certificate },
	}, {
		name: "ssl.keystore.key.location", flag: "tls-key", rule: text,
		doc:      "A PEM file with the certificate's key. Unset, the key is in the certificate's file, as in Kafka.",
		listener: func(l *Listener) any { return &l.Files.Key },
	}, {
		name: "ssl.truststore.location", flag: "tls-ca", rule: text,
		doc:      "A PEM file with the authorities whose clients are trusted. It is read again when it changes.",
		listener: func(l *Listener) any { return &l.Files.Authorities },
	}, {
		name: "ssl.keystore.type", rule: onlyPEM, def: "PEM", doc: "Kafka's default is JKS.", listener: unused[Listener],
	}, {
		name: "ssl.truststore.type", rule: onlyPEM, def: "PEM", doc: "Kafka's default is JKS.", listener: unused[Listener],
	}, {
		name: "ssl.client.auth", rule: oneOf("none", "requested", "required"), def: "none",
		doc:      "Whether clients show a certificate. Without SASL, its subject is their principal.",
		listener: func(l *Listener) any { return &l.ClientAuth },
	}, {
		name: "ssl.principal.mapping.rules", rule: principalRules, def: "DEFAULT",
		doc:      "How a certificate's subject becomes a user's name. The first rule that matches all of it counts, and DEFAULT keeps it whole.",
		listener: func(l *Listener) any { return func(value string) { l.PrincipalRules, _ = parsePrincipalRules(value) } },
	}, {
		name: "ssl.enabled.protocols", rule: listOf("a list of TLSv1.2 and TLSv1.3", `TLSv1\.[23]`).refusing("", "name at least one"), def: "TLSv1.2,TLSv1.3",
		doc: "The versions of TLS that clients may use.",
		listener: func(l *Listener) any {
			return func(value string) {
				l.MinTLSVersion, l.MaxTLSVersion = tls.VersionTLS13, tls.VersionTLS12
				if strings.Contains(value, "TLSv1.2") {
					l.MinTLSVersion = tls.VersionTLS12
				}
				if strings.Contains(value, "TLSv1.3") {
					l.MaxTLSVersion = tls.VersionTLS13
				}
			}
		},
	},

	// Authentication.
	{
		name: "sasl.enabled.mechanisms", rule: mechanisms, def: "SCRAM-SHA-512,SCRAM-SHA-256,PLAIN",
		doc:      "The mechanisms of a SASL listener. Kafka's default is GSSAPI.",
		listener: func(l *Listener) any { return &l.Mechanisms },
	}, {
		name: "connections.max.reauth.ms", rule: longFrom(0), def: "0",
		doc:      "How long a SASL login lasts before the client must repeat it; 0 is for as long as the connection.",
		listener: func(l *Listener) any { return &l.ReauthAfter },
	}, {
		name: "connection.login.timeout.ms", rule: intFrom(1), def: "10000",
		doc:    "How long a new connection has for the handshake of TLS, and again for SASL.",
		broker: func(b *Broker) any { return &b.Security.LoginTimeout },
	}, {
		name: "connection.failed.authentication.delay.ms", rule: intBetween(0, 10000), def: "100",
		doc:    "How long the answer to a failed login is held back.",
		broker: func(b *Broker) any { return &b.Security.FailureDelay },
	}, {
		name: "superuser", rule: namedSecret,
		doc:    "The first administrator, who is made at a start if there is none of that name. An ordinary user of that name loses its password.",
		broker: func(b *Broker) any { return &b.Security.Superuser.given },
	}, {
		name: "superuser.file", rule: text,
		doc:    "A file that holds the same.",
		broker: func(b *Broker) any { return &b.Security.Superuser.file },
	},

	// ACLs.
	{
		name: "authorizer.class.name", rule: authorizers,
		doc:    "Turns ACLs on without authentication. With it they are always on.",
		broker: func(b *Broker) any { return func(value string) { b.Security.On = value != "" } },
	}, {
		name: "super.users", rule: principalList,
		doc: "Principals whom no ACL restricts, beside the first administrator.",
		broker: func(b *Broker) any {
			return func(value string) {
				b.Security.SuperUsers = slices.DeleteFunc(strings.Split(value, ";"), func(s string) bool { return s == "" })
			}
		},
	}, {
		name: "allow.everyone.if.no.acl.found", rule: boolean, def: "false",
		doc:    "Let anyone do anything to a resource that no ACL is about.",
		broker: func(b *Broker) any { return &b.Security.OpenIfNoACL },
	},

	// ZooKeeper.
	{
		name: "zookeeper.digest", rule: namedSecret,
		doc:    "The name and password with which all brokers log in to ZooKeeper.",
		broker: func(b *Broker) any { return &b.Cluster.Digest.given },
	}, {
		name: "zookeeper.digest.file", rule: text,
		doc:    "A file that holds the same.",
		broker: func(b *Broker) any { return &b.Cluster.Digest.file },
	}, {
		name: "zookeeper.set.acl", rule: boolean, def: "true",
		doc:    "With a digest, close the chroot and all under it to everyone else. Kafka's default is false.",
		broker: func(b *Broker) any { return &b.Cluster.SetACL },
	}, {
		name: "zookeeper.ssl.client.enable", rule: boolean, def: "false",
		doc:    "Use TLS to ZooKeeper.",
		broker: func(b *Broker) any { return &b.Cluster.TLS },
	}, {
		name: "zookeeper.ssl.truststore.location", rule: text,
		doc:    "A PEM file with the authority of ZooKeeper's certificates. Unset, the system's are trusted.",
		broker: func(b *Broker) any { return &b.Cluster.Files.Authorities },
	}, {
		name: "zookeeper.ssl.keystore.location", rule: text,
		doc:    "A PEM file with a certificate to show to ZooKeeper, and its key.",
		broker: func(b *Broker) any { return &b.Cluster.Files.Certificate },
	}, {
		name: "zookeeper.ssl.keystore.type", synonyms: []synonym{{"zookeeper.ssl.truststore.type", same}}, rule: onlyPEM, def: "PEM",
		doc: "The form of those two files.", broker: unused[Broker],
	},
}

// unused is the destination of a setting that needs no field: it can have only one value, or Load acts on it.
func unused[T any](*T) any { return new(string) }
