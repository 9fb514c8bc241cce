package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	defaultBroker  = "127.0.0.1:9092"
	connectTimeout = 5 * time.Second
)

// clientFlags are the flags that the client commands share.
type clientFlags struct {
	brokers     []string
	timeout     time.Duration
	json        bool
	credentials credentials  // set by settle
	settle      func() error // nil without registerSecurity
}

func (f *clientFlags) register(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.StringSliceVarP(&f.brokers, "brokers", "b", []string{defaultBroker}, "The broker's `HOST:PORT`, or several with commas")
	flags.Var(durationFlag(&f.timeout, 30*time.Second), "timeout", "How long to wait for a broker's answer")
	f.registerSecurity(cmd)
}

func (f *clientFlags) registerJSON(cmd *cobra.Command) {
	cmd.PersistentFlags().BoolVar(&f.json, "json", false, "Print JSON")
}

// newClient returns a client that connects when it is first used.
func (f *clientFlags) newClient(opts ...kgo.Opt) (*kgo.Client, error) {
	if f.timeout < time.Second {
		return nil, errors.New("--timeout must be at least 1s")
	}
	tlsConfig, login, err := f.security()
	if err != nil {
		return nil, err
	}
	if login != nil {
		opts = append(opts, kgo.SASL(login))
	}
	client, err := kgo.NewClient(append(opts, kgo.DialTLSConfig(tlsConfig),
		kgo.SeedBrokers(f.brokers...), kgo.ClientID("weir"), kgo.DisableClientMetrics(),
		kgo.DialTimeout(connectTimeout), kgo.RetryTimeout(f.timeout), kgo.MetadataMinAge(250*time.Millisecond))...)
	if err != nil {
		return nil, fmt.Errorf("%w: give the broker as -b HOST:PORT", err)
	}
	return client, nil
}

// connect returns a client that has had an answer from a broker. Without that
// first, single attempt, a wrong address would be retried until the timeout.
func (f *clientFlags) connect(ctx context.Context, opts ...kgo.Opt) (*kgo.Client, error) {
	client, err := f.newClient(opts...)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, min(f.timeout, connectTimeout))
	defer cancel()
	if err := client.Ping(ctx); err != nil {
		defer client.Close()
		return nil, f.whyUnreachable(ctx, client, err)
	}
	return client, nil
}

// admin connects, and gives work one timeout for all of its requests.
func (f *clientFlags) admin(ctx context.Context, work func(context.Context, *kgo.Client, *kadm.Client) error) error {
	client, err := f.connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	err = work(ctx, client, kadm.NewClient(client))
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer within %v: check that the broker runs and that its advertised address works from here", f.timeout)
	}
	return err
}

// topicError words a broker's refusal of a request about one topic.
func topicError(topic string, err error) error {
	switch {
	case errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.UnknownTopicID):
		return fmt.Errorf("topic %q does not exist: weir topic list shows those that do", topic)
	case errors.Is(err, kerr.InvalidTopicException), topic == "":
		return fmt.Errorf("%q is not a topic name: use up to 249 letters, digits, dots, hyphens and underscores", topic)
	}
	return fmt.Errorf("topic %q: %w", topic, err)
}

// brokerError is inBrokersWords for an error code, which may be 0.
func brokerError(code int16, message *string) error {
	return inBrokersWords(kerr.ErrorForCode(code), *cmp.Or(message, new("")))
}

// inBrokersWords prefers the broker's message to err, which may be nil.
func inBrokersWords(err error, message string) error {
	if err != nil && denied[err] == "" && message != "" {
		return errors.New(message)
	}
	return err
}
