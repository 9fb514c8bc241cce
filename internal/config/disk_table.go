package config

import "time"

// DiskSettings say how a broker guards against a disk that fills up or goes bad. A zero size or interval turns its guard off.
type DiskSettings struct {
	ReserveBytes        int64
	CheckInterval       time.Duration
	ScrubInterval       time.Duration
	ScrubBytesPerSecond int64
}

var diskTable = []*setting{
	{
		name: "log.reserve.bytes", rule: longFrom(0), def: "16777216",
		doc:    "Space that records cannot take, so that a broker can start, stop and delete data on a full disk. Room for a checkpoint is kept on top of it.",
		broker: func(b *Broker) any { return &b.Storage.Disk.ReserveBytes },
	}, {
		name: "log.dir.check.interval.ms", rule: intFrom(0), def: "200",
		doc:    "How often the broker makes sure that its data folder has not been moved or deleted. 0 is never.",
		broker: func(b *Broker) any { return &b.Storage.Disk.CheckInterval },
	}, {
		name: "log.scrub.interval.ms", rule: longFrom(0), def: "86400000",
		doc:    "How often each segment is read from the disk and checked. The work is spread over this time. 0 is never.",
		broker: func(b *Broker) any { return &b.Storage.Disk.ScrubInterval },
	}, {
		name: "log.scrub.io.max.bytes.per.second", rule: longFrom(1 << 10), def: "16777216",
		doc:    "The limit on what the scrub reads. With more data than it allows for, a round takes longer than its interval.",
		broker: func(b *Broker) any { return &b.Storage.Disk.ScrubBytesPerSecond },
	},
}
