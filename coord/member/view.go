package member

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir-mq/weir/coord/meta"
)

// A view is an image, with ways to learn that it has been overtaken.
type view struct {
	*meta.Image
	replaced chan struct{}
	// term ends when there is a new controller.
	term    context.Context
	endTerm context.CancelFunc
}

// Image returns the newest image, which OnImage has already had if it is to get it.
func (m *Member) Image() *meta.Image { return m.view.Load().Image }

// Await waits for an image that passes the test.
func (m *Member) Await(ctx context.Context, test func(*meta.Image) bool) error {
	for v := m.view.Load(); !test(v.Image); v = m.view.Load() {
		select {
		case <-v.replaced:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

func (m *Member) awaitRevision(ctx context.Context, revision int64) error {
	return m.Await(ctx, func(im *meta.Image) bool { return im.Revision >= revision })
}

// publish takes in an image from the store or from this broker's own controller.
func (m *Member) publish(im *meta.Image) {
	m.publishMu.Lock()
	defer m.publishMu.Unlock()
	old := m.view.Load()
	if im.Revision <= old.Revision {
		return
	}
	// Given the image of a broker that has replaced it, this one would act under that one's epoch.
	if m.registered = m.self(im).Epoch != 0 || m.registered && m.otherRun(im) == nil; m.registered {
		m.cfg.OnImage(im)
	}
	next := &view{im, make(chan struct{}), old.term, old.endTerm}
	if im.ControllerEpoch != old.ControllerEpoch {
		next.term, next.endTerm = context.WithCancel(m.ctx)
		defer old.endTerm()
	}
	m.view.Store(next)
	close(old.replaced)
	m.signal()
}

// follow loads the metadata, and waits for it to change.
func (m *Member) follow() error {
	changed, err := m.cfg.Store.WatchNode(m.ctx, meta.RevisionPath)
	if err != nil {
		return err
	}
	// A controller publishes what it writes. Waiting for it spares reading that back.
	if c := m.Controller(); c != nil {
		c.Wait()
	}
	im, err := meta.Load(m.ctx, m.cfg.Store, m.Image())
	if errors.Is(err, meta.ErrReplaced) {
		m.cancel()
		m.cfg.OnFailure(fmt.Errorf("%w: start this broker again, and it says what to do", err))
	}
	if err != nil {
		return err
	}
	if known := m.Image(); im.ClusterID != known.ClusterID {
		return fmt.Errorf("the metadata is now that of cluster %s, not %s", im.ClusterID, known.ClusterID)
	}
	m.publish(im)
	m.wait(changed)
	return nil
}
