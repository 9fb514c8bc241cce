package member

import (
	"context"
	"slices"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/scram"
	"github.com/weir-mq/weir/replication/rules"
)

// The requests of a broker to the controller, wherever that is. Each tries until ctx ends.

// Tell passes on what the broker's replicas have to say.
func (m *Member) Tell(ctx context.Context, notes []rules.Note) error {
	_, err := m.ask(ctx, message{Op: opNotes, Notes: notes})
	return err
}

// ConfirmRemovals records that the broker has deleted its replicas of the given topics.
func (m *Member) ConfirmRemovals(ctx context.Context, ids []meta.TopicID) error {
	_, err := m.ask(ctx, message{Op: opRemoved, Removed: ids})
	return err
}

// AllocateProducerIDs returns a block of ids that nobody has had, or ever will.
func (m *Member) AllocateProducerIDs(ctx context.Context) (controller.ProducerIDBlock, error) {
	a, err := m.ask(ctx, message{Op: opProducerIDs})
	return a.ProducerIDs, err
}

// AutoCreateTopics creates topics with the default shape, and returns the outcome for each name.
func (m *Member) AutoCreateTopics(ctx context.Context, names []string) []error {
	a, err := m.ask(ctx, message{Op: opAutoCreate, Names: names})
	errs := slices.Repeat([]error{err}, len(names))
	for i := range min(len(errs), len(a.Outcomes)) {
		errs[i] = a.Outcomes[i].Err()
	}
	return errs
}

// EnsureSuperuser makes the first administrator, and returns once this broker knows of it.
func (m *Member) EnsureSuperuser(ctx context.Context, name string, credentials scram.Credentials) error {
	a, err := m.ask(ctx, message{Op: opSuperuser, User: name, Credentials: credentials})
	if err != nil {
		return err
	}
	return m.awaitRevision(ctx, a.Revision)
}

// Forward has the controller serve a client's request, and returns the reply for the client.
func (m *Member) Forward(ctx context.Context, frame []byte) ([]byte, error) {
	a, err := m.ask(ctx, message{Op: opForward, Frame: frame})
	return a.Frame, err
}
