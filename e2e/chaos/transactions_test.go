//go:build e2e && linux

package chaos

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/internal/pause"
)

// begin records a transaction, which counts as aborted until its commit is asked for.
func (w *writer) begin() *Transaction {
	txn := &Transaction{Name: fmt.Sprint(w.name, "/t", w.written), Outcome: Aborted}
	w.edit(func(h *History) { h.Transactions = append(h.Transactions, txn) })
	return txn
}

// commit records what comes of an attempt that says whether it committed.
func (w *writer) commit(txn *Transaction, attempt func() (bool, error)) error {
	w.edit(func(*History) { txn.Outcome, txn.Asked = InDoubt, w.now() })
	committed, err := attempt()
	if err != nil {
		return err
	}
	w.edit(func(*History) {
		if txn.Outcome = Aborted; committed {
			txn.Outcome = Committed
			w.steps.Add(1)
		}
	})
	return nil
}

// fill begins a transaction, and writes to several partitions in it.
func (w *writer) fill() (*Transaction, error) {
	if err := w.BeginTransaction(); err != nil {
		return nil, err
	}
	txn := w.begin()
	for _, t := range []topic{ledger, table, ledger, table}[:1+w.random.IntN(4)] {
		write, value := w.invent(t)
		write.Txn = txn.Name
		w.send(write, value)
	}
	return txn, w.flush()
}

func (w *writer) end(txn *Transaction, commit bool) error {
	if !commit {
		return w.EndTransaction(w.ctx, kgo.TryAbort)
	}
	return w.commit(txn, func() (bool, error) { return true, w.EndTransaction(w.ctx, kgo.TryCommit) })
}

// transacting commits and aborts transactions. Now and then a second instance takes over in the middle
// of one and begins its own, and the first tries to commit all the same.
func transacting(timeout time.Duration) func(*actor) error {
	return func(a *actor) error {
		opts := []kgo.Opt{kgo.TransactionalID(a.name), kgo.TransactionTimeout(timeout)}
		w, err := a.newWriter(opts...)
		if err != nil {
			return err
		}
		defer func() { w.Close() }()
		for ; a.working.Err() == nil; pause.For(a.working, between(a.random, 0, 300*time.Millisecond)) {
			txn, err := w.fill()
			if err != nil {
				return err
			}
			if a.random.IntN(10) == 0 {
				zombie, abandoned := w, txn
				if w, err = a.newWriter(opts...); err != nil {
					w = zombie
					return err
				}
				txn, err = w.fill()
				a.log.Printf("%s was replaced, and its commit got: %v", zombie.name, zombie.end(abandoned, true))
				if zombie.Close(); err != nil {
					return err
				}
			}
			if err := w.end(txn, a.random.IntN(4) > 0); err != nil {
				return err
			}
		}
		return nil
	}
}

// copying is a member of a group that copies the ledger exactly once, with its offsets in its transactions.
func copying(group string) func(*actor) error {
	return func(a *actor) error {
		w := &writer{actor: a, name: a.instance()}
		session, err := kgo.NewGroupTransactSession(a.memberOptions(w.name, group, kgo.TransactionalID(a.name), kgo.TransactionTimeout(10*time.Second))...)
		if err != nil {
			return err
		}
		defer session.Close()
		w.Client = session.Client()
		// Taking the id ends what the last instance left open, which holds back the group's offsets.
		_, _, err = w.ProducerID(a.working)
		for life := a.lifetime(); err == nil && life(); pause.For(a.working, between(a.random, 0, 400*time.Millisecond)) {
			brief, cancel := context.WithTimeout(a.working, time.Second)
			records := a.poll(brief, session.PollFetches)
			if cancel(); len(records) > 0 {
				err = w.copyRecords(session, group, records)
			}
		}
		return err
	}
}

func (w *writer) copyRecords(session *kgo.GroupTransactSession, group string, records []*kgo.Record) error {
	if err := session.Begin(); err != nil {
		return err
	}
	txn := w.begin()
	for _, r := range records {
		to := Partition{copies.name, w.random.Int32N(copies.partitions)}
		w.send(Write{Partition: to, Txn: txn.Name, Group: group, CopyOf: identifyRecord(r)}, noise[:1])
	}
	if err := w.flush(); err != nil {
		return err
	}
	w.noteCommits(group, txn.Name, records)
	if w.random.IntN(5) == 0 {
		_, err := session.End(w.ctx, kgo.TryAbort)
		return err
	}
	return w.commit(txn, func() (bool, error) { return session.End(w.ctx, kgo.TryCommit) })
}
