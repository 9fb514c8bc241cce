package bench

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

var errNotSent = errors.New("the record is not the one that was sent")

// readRecords has a franz-go consumer, on its defaults, pass each record from given offsets up to
// the ends to check. A partition that from lacks is read from its start.
func (t *topic) readRecords(ctx context.Context, from, ends map[int32]int64, check func(*kgo.Record) error) error {
	unread := make(map[int32]kgo.Offset)
	for index, end := range ends {
		if from[index] < end {
			unread[index] = kgo.NewOffset().At(from[index])
		}
	}
	client, err := t.load.newClient(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{t.name: unread}))
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	for left := len(unread); left > 0 && err == nil; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("read back: %w", err)
		}
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			for i := 0; i < len(p.Records) && err == nil; i++ {
				if err = check(p.Records[i]); err != nil {
					err = fmt.Errorf("partition %d, offset %d: %w", p.Partition, p.Records[i].Offset, err)
				}
			}
			if n := len(p.Records); n > 0 && p.Records[n-1].Offset+1 == ends[p.Partition] {
				left--
			}
		})
	}
	return err
}

// endsOf returns the partitions' ends, and fails unless they add up to the records that were sent.
func (t *topic) endsOf(ctx context.Context, records int64) (map[int32]int64, error) {
	ends, err := t.offsets(ctx, t.admin.ListEndOffsets)
	if err == nil && total(ends) != records {
		err = fmt.Errorf("the topic has %d records, but %d were acknowledged", total(ends), records)
	}
	return ends, err
}

func total(offsets map[int32]int64) (sum int64) {
	for _, offset := range offsets {
		sum += offset
	}
	return sum
}
