package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weir-mq/weir/internal/certs"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/textfile"
)

const (
	// clientVariablePrefix keeps a client's variables apart from a broker's: WEIR_TLS_CERT is a broker's own certificate.
	clientVariablePrefix = "WEIR_CLIENT_"
	defaultMechanism     = "SCRAM-SHA-512"
)

// clientOptions say how to reach a broker, by the names of their flags.
type clientOptions map[string]string

// clientOptionNames has every option. The password alone has no flag, since any user of a host can read a command line.
var clientOptionNames = []string{"brokers", "config", "tls", "tls-ca", "tls-cert", "tls-key", "user", "password", "password-file", "mechanism"}

// credentials are what the options come to. The zero value is plaintext with no login.
type credentials struct {
	tls   *tls.Config
	user  string
	login sasl.Mechanism
}

// registerSecurity adds the flags of TLS and SASL to a command that has --brokers, and to those under it.
func (f *clientFlags) registerSecurity(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.String("config", "", "Read TLS and SASL options from a Kafka client's properties `file`")
	flags.Bool("tls", false, "Use TLS, and trust the system's authorities; the other --tls flags imply it")
	flags.String("tls-ca", "", "Trust the authorities in this PEM `file` instead")
	flags.String("tls-cert", "", "Show the certificate in this PEM `file`")
	flags.String("tls-key", "", "The PEM `file` of its key, if that is not in the certificate's")
	flags.String("user", "", "Log in under this `name`, with the password in "+clientVariable("password")+" or --password-file")
	flags.String("password-file", "", "A `file` that holds the password")
	flags.String("mechanism", defaultMechanism, "Log in by SCRAM-SHA-512, SCRAM-SHA-256 or PLAIN")
	f.settle = sync.OnceValue(func() error { return f.gather(cmd) }) // a file may be a pipe
}

// gather sets the credentials, and the brokers unless their flag does.
func (f *clientFlags) gather(cmd *cobra.Command) error {
	options, err := gatherOptions(cmd)
	if err != nil {
		return err
	}
	if !cmd.Flag("brokers").Changed && options["brokers"] != "" {
		f.brokers = config.SplitList(options["brokers"])
	}
	if f.credentials.tls, err = options.tls(); err != nil {
		return err
	}
	f.credentials.user = options["user"]
	f.credentials.login, err = options.login()
	return err
}

// security returns what to connect with. Either may be nil. Its first call has the variables and the
// properties file fill in what the flags leave out, the brokers included.
func (f *clientFlags) security() (*tls.Config, sasl.Mechanism, error) {
	if f.settle == nil {
		return nil, nil, nil
	}
	err := f.settle()
	return f.credentials.tls, f.credentials.login, err
}

func clientVariable(option string) string {
	return clientVariablePrefix + strings.ToUpper(strings.ReplaceAll(option, "-", "_"))
}

// gatherOptions lets flags beat variables, which beat the file. An empty variable counts as unset.
func gatherOptions(cmd *cobra.Command) (options clientOptions, err error) {
	byFlag, byVariable := clientOptions{}, clientOptions{}
	for _, name := range clientOptionNames {
		if flag := cmd.Flag(name); flag != nil && flag.Changed {
			byFlag[name] = flag.Value.String()
		} else if value := os.Getenv(clientVariable(name)); value != "" {
			byVariable[name] = value
		}
	}
	if byVariable["password"] != "" && byVariable["password-file"] != "" {
		return nil, fmt.Errorf("set only one of %s and %s", clientVariable("password"), clientVariable("password-file"))
	}
	options = clientOptions{}
	if path := cmp.Or(byFlag["config"], byVariable["config"]); path != "" {
		if options, err = readClientProperties(path); err != nil {
			return nil, err
		}
	}
	options.override(byVariable)
	options.override(byFlag)
	return options, nil
}

// override also drops what belonged to a value that is replaced.
func (o clientOptions) override(with clientOptions) {
	for owner, parts := range map[string][]string{"user": {"password", "password-file"}, "tls-cert": {"tls-key"}} {
		if value, replaced := with[owner]; replaced && o[owner] != "" && o[owner] != value {
			for _, part := range parts {
				delete(o, part)
			}
		}
	}
	maps.Copy(o, with)
}

func (o clientOptions) tls() (*tls.Config, error) {
	files := certs.Files{Certificate: o["tls-cert"], Key: o["tls-key"], Authorities: o["tls-ca"]}
	switch on, err := strconv.ParseBool(cmp.Or(o["tls"], strconv.FormatBool(files != certs.Files{}))); {
	case err != nil:
		return nil, fmt.Errorf("%s must be true or false", clientVariable("tls"))
	case !on:
		return nil, nil
	case files.Key != "" && files.Certificate == "":
		return nil, errors.New("a key needs its certificate: give that with --tls-cert")
	}
	material, err := files.Load()
	if err != nil {
		return nil, fmt.Errorf("cannot set up TLS: %w", err)
	}
	return material.Client(), nil
}

func (o clientOptions) login() (_ sasl.Mechanism, err error) {
	user, named := o["user"]
	password := o["password"]
	switch {
	case !named && cmp.Or(password, o["password-file"], o["mechanism"]) != "":
		return nil, fmt.Errorf("a login needs a name: give it with --user or %s", clientVariable("user"))
	case user == "":
		return nil, nil
	case o["password-file"] != "":
		if password, err = textfile.ReadLine(o["password-file"]); err != nil {
			return nil, fmt.Errorf("cannot read the password: %w", err)
		}
	case password == "":
		return nil, fmt.Errorf("user %q needs a password: set %s, or give --password-file", user, clientVariable("password"))
	}
	switch mechanism := cmp.Or(o["mechanism"], defaultMechanism); strings.ToUpper(mechanism) {
	case "SCRAM-SHA-512":
		return scram.Auth{User: user, Pass: password}.AsSha512Mechanism(), nil
	case "SCRAM-SHA-256":
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism(), nil
	case "PLAIN":
		return plain.Auth{User: user, Pass: password}.AsMechanism(), nil
	default:
		return nil, fmt.Errorf("the mechanism %q is not implemented: use SCRAM-SHA-512, SCRAM-SHA-256 or PLAIN, or mutual TLS", mechanism)
	}
}
