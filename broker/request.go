package broker

import (
	"context"
	"slices"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/wire"
)

// A request is what a handler knows beside the request's body.
type request struct {
	ctx    context.Context
	header wire.Header
	// The client's, unless the request is passed to the controller or is the broker's own.
	listener string // its name
	access   *access
	// A handler that runs on the controller gets it, or else why there is none.
	controller   *controller.Controller
	noController error
}

// update is the controller's Update.
func (r *request) update(rule func(*meta.Draft) error) error {
	if r.controller == nil {
		return r.noController
	}
	return r.controller.Update(r.ctx, rule)
}

// updateEach is the controller's UpdateEach.
func (r *request) updateEach(n int, validateOnly bool, rule func(d *meta.Draft, i int) error) []error {
	if r.controller == nil {
		return slices.Repeat([]error{r.noController}, n)
	}
	return r.controller.UpdateEach(r.ctx, n, validateOnly, rule)
}
