package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// DescribeAll asks for the metadata of all topics over and over, and returns the answers a second.
// The broker must have no topics but the spread's.
func (s *Spread) DescribeAll(ctx context.Context, d time.Duration) (float64, error) {
	return s.describe(ctx, d, nil, s.names())
}

// DescribeOne is DescribeAll for the topic in the middle.
func (s *Spread) DescribeOne(ctx context.Context, d time.Duration) (float64, error) {
	name := s.names()[s.Topics/2]
	return s.describe(ctx, d, []kmsg.MetadataRequestTopic{{Topic: &name}}, []string{name})
}

func (s *Spread) describe(ctx context.Context, d time.Duration, asked []kmsg.MetadataRequestTopic, want []string) (rate float64, err error) {
	req := request(formatter.AppendRequest(nil, &kmsg.MetadataRequest{Version: metadataVersion, Topics: asked}, 0))
	answer := &description{names: want, partitions: s.Partitions}
	err = withConn(ctx, s.Addr, func(c *conn) error {
		for start, answers := time.Now(), 0; answers == 0 || time.Since(start) < d; {
			for range inFlight {
				c.queue(req)
			}
			if err := c.flush(); err != nil {
				return err
			}
			for range inFlight {
				if err := c.receive(answer); err != nil {
					return err
				}
			}
			answers += inFlight
			rate = float64(answers) / time.Since(start).Seconds()
		}
		return nil
	})
	return rate, err
}

// A description checks Metadata answers. It decodes only one that differs from the last, since
// decoding costs as much as the answer cost the broker.
type description struct {
	names      []string
	partitions int
	last       []byte
}

func (d *description) UnsafeReadFrom(body []byte) error {
	if bytes.Equal(body, d.last) {
		return nil
	}
	resp := kmsg.MetadataResponse{Version: metadataVersion}
	if err := resp.UnsafeReadFrom(body); err != nil {
		return err
	}
	var names []string
	for _, t := range resp.Topics {
		leaderless := slices.ContainsFunc(t.Partitions, func(p kmsg.MetadataResponseTopicPartition) bool { return p.Leader < 0 })
		if t.ErrorCode != 0 || len(t.Partitions) != d.partitions || leaderless {
			return fmt.Errorf("topic %s is not described with %d leaders", *t.Topic, d.partitions)
		}
		names = append(names, *t.Topic)
	}
	if slices.Sort(names); !slices.Equal(names, d.names) {
		return errors.New("the topics described are not the ones asked for")
	}
	d.last = bytes.Clone(body)
	return nil
}
