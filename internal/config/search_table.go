package config

// SearchSettings holds the shares of a broker's cores that search may take from producers.
type SearchSettings struct{ Percent, IndexPercent int }

var searchTable = []*setting{
	{
		name: "search.cpu.percent", rule: intBetween(1, 100), def: "1",
		doc:    "The share of the cores' time that all searches together get while records are being appended, on top of [time that is spare](search.md#beside-producers). Waiting for the disk counts too.",
		broker: func(b *Broker) any { return &b.Storage.Search.Percent },
	}, {
		name: "key.index.cpu.percent", rule: intBetween(1, 100), def: "2",
		doc:    "The same for building key indexes, which takes one core at most.",
		broker: func(b *Broker) any { return &b.Storage.Search.IndexPercent },
	},
}
