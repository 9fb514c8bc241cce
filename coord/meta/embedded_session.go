package meta

import (
	"context"
	"path"

	"go.etcd.io/bbolt"
)

type session struct {
	store   *Embedded
	id      uint64
	watches map[event]chan struct{} // shared by all who wait for the event
}

// do runs f under the store's lock, if the session is still usable.
func (s *session) do(ctx context.Context, f func() error) error {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	switch {
	case s.store.sessions[s.id] == nil:
		return ErrClosed
	case s.store.failure != nil:
		return s.store.failure
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return f()
}

func (s *session) view(ctx context.Context, f func(tree) error) error {
	return s.do(ctx, func() error {
		return s.store.db.View(func(tx *bbolt.Tx) error { return f(tree{tx.Bucket(bucketName)}) })
	})
}

func (s *session) Read(ctx context.Context, paths ...string) ([]Node, error) {
	nodes := make([]Node, len(paths))
	return nodes, s.view(ctx, func(t tree) error {
		for i, p := range paths {
			nodes[i], _ = t.get(p)
		}
		return nil
	})
}

func (s *session) Children(ctx context.Context, path string) (names []string, err error) {
	err = s.view(ctx, func(t tree) error {
		for name := range t.children(path) {
			names = append(names, name)
		}
		return t.mustExist(path)
	})
	return names, err
}

func (s *session) Commit(ctx context.Context, ops ...Op) error {
	return s.do(ctx, func() error { return s.store.write(s.id, func(tree) []Op { return ops }) })
}

func (s *session) WatchNode(ctx context.Context, path string) (<-chan struct{}, error) {
	return s.watch(ctx, event{path: path})
}

func (s *session) WatchChildren(ctx context.Context, path string) (<-chan struct{}, error) {
	return s.watch(ctx, event{path: path, children: true})
}

func (s *session) watch(ctx context.Context, ev event) (fired chan struct{}, err error) {
	err = s.view(ctx, func(t tree) error {
		if err := t.mustExist(ev.path); err != nil && ev.children {
			return err
		}
		if fired = s.watches[ev]; fired == nil {
			fired = make(chan struct{})
			s.watches[ev] = fired
		}
		return nil
	})
	return fired, err
}

func (s *session) notify(ops []Op) {
	for _, op := range ops {
		switch op.Kind {
		case OpCheck:
		case OpSet:
			s.fire(event{path: op.Path})
		case OpCreate, OpCreateEphemeral, OpDelete:
			s.fire(event{path: op.Path})
			s.fire(event{path: op.Path, children: true})
			s.fire(event{path: path.Dir(op.Path), children: true})
		}
	}
}

func (s *session) fire(ev event) {
	if fired := s.watches[ev]; fired != nil {
		close(fired)
		delete(s.watches, ev)
	}
}

func (s *session) end() {
	delete(s.store.sessions, s.id)
	for ev := range s.watches {
		s.fire(ev)
	}
}

func (s *session) Close() error {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	if s.store.sessions[s.id] == nil {
		return nil
	}
	s.end()
	return s.store.dropOrphans()
}
