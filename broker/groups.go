package broker

import "github.com/weir-mq/weir/coord/meta"

type groups struct{}

func (b *Broker) startGroups() {}

func (b *Broker) followGroups(_, _ *meta.Image) {}
