package compare

import (
	"context"

	"github.com/weir-mq/weir/bench"
)

var shareRows = []row{
	{
		name: "share", title: "A share group of 8 on 4 partitions, 500 records of 100 B at a time",
		durability: neitherSyncs, drive: part(4, sharing(500)), load: shape(8, 4, 100, 16*kib), warmUp: warmUp{least: 1, most: 2},
		metric: records, goal: twice,
	},
	{
		name: "share-workers", title: "50 workers share one partition, about 10 records of 300 B at a time",
		durability: neitherSyncs, drive: part(8, sharing(10)), load: shape(50, 1, 300, 3200), metric: records, goal: twice,
	},
}

func sharing(maxRecords int32) driver {
	return generator(func(ctx context.Context, load bench.Load) (bench.Result, error) {
		return bench.Share(ctx, load, maxRecords)
	})
}
