package broker_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestDescribeLogDirsAtEveryVersion(t *testing.T) {
	dir := t.TempDir()
	b := start(t, "log.dirs="+dir)
	tp, batch := newTopic(dial(t, b), 2), batchOf("a")
	tp.store(batch)
	atEveryVersion(t, kmsg.DescribeLogDirs, func(t *testing.T, version int16) {
		c := dial(t, b)
		sizes := func(topics []kmsg.DescribeLogDirsRequestTopic) string {
			got := call[*kmsg.DescribeLogDirsResponse](c, &kmsg.DescribeLogDirsRequest{Version: version, Topics: topics}).Dirs[0]
			wantAnswer(t, "folder", got.ErrorCode, nil)
			wantEqual(t, "folder", got.Dir, dir)
			wantEqual(t, "space is given", got.UsableBytes > 0 && got.UsableBytes <= got.TotalBytes, version >= 4)
			sizes := map[int32]int64{}
			for _, topic := range got.Topics {
				for _, p := range topic.Partitions {
					sizes[p.Partition] = p.Size
				}
			}
			return fmt.Sprint(sizes)
		}
		wantEqual(t, "all", sizes(nil), fmt.Sprintf("map[0:%d 1:0]", len(batch)))
		wantEqual(t, "none", sizes([]kmsg.DescribeLogDirsRequestTopic{}), "map[]")
		wantEqual(t, "some", sizes([]kmsg.DescribeLogDirsRequestTopic{{Topic: tp.name, Partitions: []int32{1, 7}}}), "map[1:0]")
	})
}
