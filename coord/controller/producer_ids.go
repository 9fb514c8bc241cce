package controller

import "github.com/weir-mq/weir/coord/meta"

// ProducerIDBlock is the producer ids from First up to, but not including, End.
type ProducerIDBlock struct {
	First int64 `json:"first"`
	End   int64 `json:"end"`
}

// AllocateProducerIDs takes the next block of producer ids. They may be used once the draft is stored.
func AllocateProducerIDs(d *meta.Draft) ProducerIDBlock {
	first := d.NextProducerID
	d.NextProducerID += meta.ProducerIDsPerBlock
	return ProducerIDBlock{first, d.NextProducerID}
}
