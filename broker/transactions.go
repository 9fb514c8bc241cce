package broker

import "github.com/weir-mq/weir/coord/meta"

type transactions struct{}

func (b *Broker) startTransactions() {}

func (b *Broker) followTransactions(_, _ *meta.Image) {}
