package replication

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weir-mq/weir/replication/rules"
)

const (
	// remindInterval is how often notes are sent again. The controller does not store ballots,
	// and may have lost a proposal.
	remindInterval = time.Second
	// maxNotesPerMessage keeps a message to about a megabyte.
	maxNotesPerMessage = 4096
)

// Controller is what replicas need of the cluster's controller.
type Controller interface {
	// Tell delivers notes. Their outcome comes as new states.
	Tell(ctx context.Context, notes []rules.Note) error
}

// An outbox holds each partition's note until the partition's state has moved on.
type outbox struct {
	posted chan struct{}

	mu    sync.Mutex
	notes map[rules.ID]rules.Note
	fresh []rules.ID
}

// post replaces a partition's note. Word of damage stands beside any other.
func (o *outbox) post(note rules.Note) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if standing := o.notes[note.ID]; note.Damaged != nil {
		standing.ID, standing.Damaged = note.ID, note.Damaged
		note = standing
	} else {
		note.Damaged = standing.Damaged
	}
	o.notes[note.ID], o.fresh = note, append(o.fresh, note.ID)
	signal(o.posted)
}

func (o *outbox) withdraw(id rules.ID) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.notes, id)
}

// remind has every note sent again.
func (o *outbox) remind() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.fresh = slices.Collect(maps.Keys(o.notes)); len(o.fresh) > 0 {
		signal(o.posted)
	}
}

func (o *outbox) take() (notes []rules.Note) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, id := range o.fresh {
		if note, stands := o.notes[id]; stands {
			notes = append(notes, note)
		}
	}
	o.fresh = nil
	return notes
}

// deliver sends notes as they are posted. Those that come during one message share the next.
func (m *Manager) deliver() {
	reminders := time.NewTicker(remindInterval)
	defer reminders.Stop()
	for {
		select {
		case <-m.ctx.Done():
			return
		case <-reminders.C:
			m.outbox.remind()
		case <-m.outbox.posted:
		}
		// An image that is half applied has more notes to come.
		m.applyMu.Lock()
		notes := m.outbox.take()
		m.applyMu.Unlock()
		for some := range slices.Chunk(notes, maxNotesPerMessage) {
			if err := m.controller.Tell(m.ctx, some); err != nil {
				m.complain("cannot reach the controller", "error", err)
			}
		}
	}
}
