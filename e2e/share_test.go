//go:build e2e

package e2e

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestJavaShareConsumer(t *testing.T) {
	t.Parallel()
	const topic = "jobs"
	b, ctx := startWeir(t, raced, promptGroups...), bounded(t)
	createTopic(t, b, topic, 1)
	client := connect(t, b, kgo.TransactionalID(topic), kgo.DefaultProduceTopic(topic))
	for _, values := range []string{"accept release reject renew", "aborted", "end"} {
		check(t, client.BeginTransaction())
		for value := range strings.FieldsSeq(values) {
			check(t, client.ProduceSync(ctx, kgo.StringRecord(value)).FirstErr())
		}
		check(t, client.EndTransaction(ctx, values != "aborted"))
	}
	groups := []string{"implicit", "explicit"}
	for _, group := range groups {
		alterGroup(t, b, group, "share.auto.offset.reset", "earliest", "share.isolation.level", "read_committed")
	}

	printed, _ := run(t, briefly(java(t, "testdata/Worker.java", b.Addr, topic)), nil)
	want := []string{
		"explicit accept 1", "explicit end 1", "explicit reject 1", "explicit release 1", "explicit release 2", "explicit renew 1", "explicit renew 1",
		"implicit accept 1", "implicit end 1", "implicit reject 1", "implicit release 1", "implicit renew 1",
	}
	if got := slices.Sorted(strings.SplitSeq(strings.TrimSpace(string(printed)), "\n")); !slices.Equal(got, want) {
		t.Errorf("the worker got %q, want %q", got, want)
	}
	const last = 7 // the offset of "end", which follows five records and two markers
	described, err := kadm.NewClient(client).DescribeShareGroupOffsets(ctx, groups...)
	check(t, errors.Join(err, described.Error()))
	for _, group := range groups {
		if start := described[group].Offsets[topic][0].StartOffset; start <= last {
			t.Errorf("group %s starts at %d, though it has finished all up to %d", group, start, last)
		}
	}
}
