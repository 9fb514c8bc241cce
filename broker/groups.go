package broker

import (
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/group"
	"github.com/weir-mq/weir/coord/meta"
)

func (b *Broker) startGroups() {
	b.groups = group.New(b.settings, b.log)
	b.onClose(func() error {
		b.groups.Close()
		return nil
	})
}

func (b *Broker) followGroups(im *meta.Image, p *policy) {
	b.groups.Follow(im, p.authorizer, b.internalReplicas(im, controller.OffsetsTopic))
}

// groupClient names the sender as Kafka does, whose tools expect a slash before the address.
func (c *call) groupClient() group.Client {
	client := group.Client{ID: string(c.header.ClientID), Host: "/" + c.access.Host.String()}
	if c.access.authorizer != nil {
		client.Principal = c.access.Principal
	}
	return client
}

// groupOperations returns what a client may do to a group, if it has asked and there is no error.
func groupOperations(asked bool, code int16) int32 {
	if !asked || code != 0 {
		return math.MinInt32
	}
	return 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationDelete | 1<<kmsg.ACLOperationDescribe |
		1<<kmsg.ACLOperationDescribeConfigs | 1<<kmsg.ACLOperationAlterConfigs
}
