package broker

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestListingsAndDescriptionsTakeTurns(t *testing.T) {
	// ListOffsets answers for what it names, and DescribeCluster for a few brokers.
	small := map[kmsg.Key]bool{kmsg.ListOffsets: true, kmsg.DescribeCluster: true}
	for _, a := range apis() {
		name := a.key.Name()
		if (strings.HasPrefix(name, "List") || strings.Contains(name, "Describe")) && !small[a.key] && !isSurvey(a.key.Request()) {
			t.Errorf("any number of %s requests can be answered at once", name)
		}
	}
}
