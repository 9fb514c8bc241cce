package engine

import (
	"context"
	"time"
)

// searchTurnTime is how long one search keeps others waiting.
const searchTurnTime = 25 * time.Millisecond

// A SearchTurn is the right to search a store's logs for a short time. Only a few exist at once.
type SearchTurn struct {
	stint
	until time.Time
	over  bool
}

// AwaitSearchTurn returns a turn, which the caller must End. Close waits for that.
func (s *Store) AwaitSearchTurn(ctx context.Context) (*SearchTurn, error) {
	if err := s.searchSlots.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	if !s.addWorker() {
		s.searchSlots.Release(1)
		return nil, ErrClosed
	}
	now := time.Now()
	return &SearchTurn{stint: stint{store: s, share: s.searchShare, began: now}, until: now.Add(searchTurnTime)}, nil
}

// Over says that the turn's time is up.
func (t *SearchTurn) Over() bool { return t.over }

// End lets another search have the turn, once the share has recovered.
func (t *SearchTurn) End() {
	defer t.store.workers.Done()
	if pause := t.charge(); pause > 0 {
		time.AfterFunc(pause, func() { t.store.searchSlots.Release(1) })
	} else {
		t.store.searchSlots.Release(1)
	}
}

// look follows each step of a search, so that every turn gets somewhere.
func (t *SearchTurn) look() { t.over = t.rest() != nil || !time.Now().Before(t.until) }
