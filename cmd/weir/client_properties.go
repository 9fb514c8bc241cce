package main

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weir-mq/weir/internal/config"
)

// optionOfProperty has the names of the Java client, and those of librdkafka, that stand for one option.
var optionOfProperty = map[string]string{
	"bootstrap.servers":       "brokers",
	"ssl.truststore.location": "tls-ca", "ssl.ca.location": "tls-ca",
	"ssl.keystore.location": "tls-cert", "ssl.certificate.location": "tls-cert", "ssl.key.location": "tls-key",
	"sasl.mechanism": "mechanism", "sasl.mechanisms": "mechanism", "sasl.username": "user", "sasl.password": "password",
}

var (
	aboutSecurity = regexp.MustCompile(`^(enable\.)?(ssl|sasl|security)\.`)
	aboutStores   = regexp.MustCompile(`^ssl\.(key|trust|ca\.|certificate\.)`)
)

// readClientProperties takes from a Kafka client's file what says how to connect. Other settings are passed
// over, but none that is about security. No error quotes a value, which may be a password.
func readClientProperties(path string) (clientOptions, error) {
	properties, err := config.ReadProperties(path)
	if err != nil {
		return nil, err
	}
	options, protocol := clientOptions{}, cmp.Or(strings.ToUpper(strings.TrimSpace(properties["security.protocol"])), config.Plaintext)
	if !slices.Contains([]string{config.Plaintext, "SSL", "SASL_PLAINTEXT", "SASL_SSL"}, protocol) {
		return nil, fmt.Errorf("%s: security.protocol must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL", path)
	}
	delete(properties, "security.protocol")
	if strings.HasSuffix(protocol, "SSL") {
		options["tls"] = "true"
	}
	if strings.HasPrefix(protocol, "SASL") {
		options["mechanism"] = defaultMechanism
	}
	for _, name := range sortedKeys(properties) {
		err := options.takeProperty(name, strings.TrimSpace(properties[name]))
		if layer, _, _ := strings.Cut(name, "."); err == nil && (layer == "ssl" || layer == "sasl") && !strings.Contains(protocol, strings.ToUpper(layer)) {
			err = fmt.Errorf("would have no effect under security.protocol=%s: remove it, or change that", protocol)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %s %w", path, name, err)
		}
	}
	return options, nil
}

// takeProperty's error goes on from the property's name.
func (o clientOptions) takeProperty(name, value string) error {
	switch option, known := optionOfProperty[name]; {
	case known:
		o[option] = value
	case name == "sasl.jaas.config":
		return o.takeJAAS(value)
	case (name == "ssl.keystore.type" || name == "ssl.truststore.type") && strings.EqualFold(value, "PEM"):
	case name == "ssl.endpoint.identification.algorithm":
		if !strings.EqualFold(value, "https") {
			return errors.New("can only be https: give the broker a certificate for the name at which it is reached")
		}
	case aboutStores.MatchString(name):
		return errors.New("asks for what is not implemented: use PEM files with no password, named by ssl.truststore.location and ssl.keystore.location")
	case aboutSecurity.MatchString(name):
		return errors.New("is not implemented: remove it, and use SCRAM, PLAIN or mutual TLS")
	}
	return nil
}

const jaasOptionSyntax = `([\w.-]+)\s*=\s*(?:"((?:\\.|[^\\"])*)"|'((?:\\.|[^\\'])*)'|([^\s;"']+))\s*`

var (
	jaasEntry  = regexp.MustCompile(`^([\w.$]+)\s+(?i:required|requisite|sufficient|optional)\s*((?:` + jaasOptionSyntax + `)*);$`)
	jaasOption = regexp.MustCompile(jaasOptionSyntax)
	jaasEscape = regexp.MustCompile(`\\(.)`)
)

func (o clientOptions) takeJAAS(text string) error {
	const form = `org.apache.kafka.common.security.scram.ScramLoginModule required username="NAME" password="PASSWORD";`
	entry := jaasEntry.FindStringSubmatch(text)
	if entry == nil {
		return errors.New("must have the form " + form)
	}
	if module := entry[1]; !strings.HasSuffix(module, ".ScramLoginModule") && !strings.HasSuffix(module, ".PlainLoginModule") {
		return errors.New("names a login module that is not implemented: use PlainLoginModule or " + form)
	}
	for _, found := range jaasOption.FindAllStringSubmatch(entry[2], -1) {
		option, known := map[string]string{"username": "user", "password": "password"}[found[1]]
		if !known {
			return errors.New("can have no option but username and password")
		}
		o[option] = jaasEscape.ReplaceAllString(cmp.Or(found[2:]...), "$1")
	}
	return nil
}
