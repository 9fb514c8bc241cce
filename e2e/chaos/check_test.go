package chaos

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	plain     = Partition{"plain", 0}
	expiring  = Partition{"expiring", 0}
	compacted = Partition{"compacted", 0}
	copied    = Partition{"copied", 0}
)

// A story is a history that tests can edit. Every record was sent at 1 s, and the end is at 20 s.
type story struct{ History }

const end = 20 * time.Second

// soundStory has one of everything that is allowed.
func soundStory() *story {
	s := &story{History{
		Topics: map[string]Topic{"expiring": {Retention: 5 * time.Second}, "compacted": {Compacted: true, Retention: 5 * time.Second}},
		Least:  Tally{AckedWrites: 13, CommittedTxns: 2, AbortedTxns: 1, Copies: 2, OffsetCommits: 1, Expired: 1, CompactedAway: 3, Faults: 1, Failovers: 1},
		Faults: []Note{{What: "kill"}},
		Transactions: []*Transaction{
			{"yes", Committed, 2 * time.Second}, {"no", Aborted, 0}, {"maybe", InDoubt, 2 * time.Second}, {"copy", Committed, 2 * time.Second},
		},
		Commits: []*Commit{
			{plain, "readers", 1, "", 0}, {plain, "readers", 2, "", 4 * time.Second}, {plain, "copiers", 2, "copy", 0},
		},
		Lookups: []Lookup{
			{plain, "readers", -1, time.Second, 2 * time.Second},
			{plain, "readers", 1, 3 * time.Second, 5 * time.Second}, // overlaps the next commit
			{plain, "readers", 2, 6 * time.Second, 7 * time.Second},
			{plain, "copiers", 2, 6 * time.Second, 7 * time.Second},
		},
	}}
	s.send(plain, Write{ID: "a"}, Write{ID: "b"}, Write{ID: "committed", Txn: "yes"}, Write{ID: "aborted", Txn: "no"},
		Write{ID: "doubt1", Txn: "maybe"}, Write{ID: "doubt2", Txn: "maybe"}, Write{ID: "unanswered"}, Write{ID: "dropped"})
	s.write("unanswered").Acked, s.write("dropped").Acked = false, false
	s.send(expiring, Write{ID: "old"})
	s.send(compacted, Write{ID: "k1", Key: "k"}, Write{ID: "k2", Key: "k"}, Write{ID: "j1", Key: "j"}, Write{ID: "j2", Key: "j", Tombstone: true})
	s.send(copied, Write{ID: "a'", Txn: "copy", Group: "copiers", CopyOf: "a"}, Write{ID: "b'", Txn: "copy", Group: "copiers", CopyOf: "b"})

	s.Passes = []*Pass{
		{Partition: plain, Reader: "final", Finished: end, Reads: s.reads("a b committed unanswered")},
		{Partition: expiring, Reader: "final", Finished: end},
		{Partition: compacted, Reader: "final", Finished: end, Reads: s.reads("k2")},
		{Partition: copied, Reader: "final", Finished: end, Reads: s.reads("a' b'")},
		{Partition: plain, Reader: "dirty", Uncommitted: true, Reads: s.reads("a b committed aborted doubt1")},
		{Partition: plain, Reader: "member1", Group: "readers", Reads: s.reads("a b")},
		{Partition: plain, Reader: "member2", Group: "readers", Reads: s.reads("b committed")},
	}
	s.Passes[3].Reads[1].LeaderEpoch = 1
	s.Queue = Queue{Partition: plain, Attempts: 2, Letters: []Letter{{1, 2}, {1, 2}, {2, 1}}, Deliveries: []*Delivery{
		{Worker: "w1", Offset: 0, ID: "a", Attempt: 1, Verdict: Accepted}, // too late
		{Worker: "w2", Offset: 0, ID: "a", Attempt: 2, Verdict: Accepted, Confirmed: true},
		{Worker: "w1", Offset: 1, ID: "b", Attempt: 1, Verdict: Released, Confirmed: true},
		{Worker: "w2", Offset: 1, ID: "b", Attempt: 2},
		{Worker: "w1", Offset: 2, ID: "committed", Attempt: 1, Verdict: Rejected},
		{Worker: "w1", Offset: 6, ID: "unanswered", Attempt: 2, Verdict: Accepted},
	}}
	const all = "a b committed aborted doubt1 doubt2 unanswered"
	s.Replicas = []Replica{
		{plain, 1, 0, end, s.reads(all)}, {plain, 2, 0, end, s.reads(all)},
		{compacted, 1, 0, end, s.reads("k2")}, {compacted, 2, 0, end, s.reads("k1 k2 j1 j2")},
		{expiring, 1, 1, end, nil}, {expiring, 2, 0, end, s.reads("old")},
	}
	return s
}

func (s *story) send(p Partition, writes ...Write) {
	for i, w := range writes {
		w.Partition, w.Writer, w.Sent, w.Acked, w.Offset = p, "writer", time.Second, true, int64(i)
		s.Writes = append(s.Writes, &w)
	}
}

func (s *story) write(id string) *Write {
	return s.Writes[slices.IndexFunc(s.Writes, func(w *Write) bool { return w.ID == id })]
}

func (s *story) reads(ids string) (reads []Read) {
	for id := range strings.FieldsSeq(ids) {
		reads = append(reads, Read{Offset: s.write(id).Offset, ID: id, At: end})
	}
	return reads
}

// read adds a pass that stops short of the end.
func (s *story) read(p Partition, ids string, more ...Read) *Pass {
	pass := &Pass{Partition: p, Reader: "another", Reads: append(s.reads(ids), more...)}
	s.Passes = append(s.Passes, pass)
	return pass
}

func (s *story) check() Anomalies {
	found, _ := Check(&s.History)
	return found
}

func expectNone(t *testing.T, found Anomalies) {
	t.Helper()
	if len(found) > 0 {
		t.Errorf("the checker found:\n%v", found)
	}
}

func TestCheckPassesASoundHistory(t *testing.T) { expectNone(t, soundStory().check()) }

func TestTombstoneMayBeMissingBetweenTwoValues(t *testing.T) {
	s := soundStory()
	s.send(compacted, Write{ID: "j3", Key: "j"})
	s.write("j3").Offset = 4
	s.Passes[2].Reads, s.Replicas[2].Reads, s.Replicas[3].Reads = s.reads("k2 j3"), s.reads("k2 j3"), s.reads("k2 j1 j3")
	expectNone(t, s.check())
}

func TestTombstoneThatNobodySawMayHaveRemovedAKey(t *testing.T) {
	s := soundStory()
	s.send(compacted, Write{ID: "k3", Key: "k", Tombstone: true})
	s.write("k3").Acked = false
	s.Passes[2].Reads, s.Replicas[2].Reads = nil, nil
	expectNone(t, s.check())
}

func TestCheckFindsEachAnomaly(t *testing.T) {
	for _, test := range []struct {
		name string
		edit func(*story)
		want []Kind // sorted
	}{
		{"an acknowledged tail is gone", func(s *story) { s.write("dropped").Acked = true }, []Kind{Lost}},
		{"a record that was only read is gone", func(s *story) { s.read(plain, "a b committed unanswered dropped") }, []Kind{Lost}},
		{"a reader skips a record", func(s *story) { s.read(plain, "a committed") }, []Kind{Lost}},
		{"a reader starts late", func(s *story) { s.read(plain, "b") }, []Kind{Lost}},
		{"a committed transaction is hidden", func(s *story) { s.Passes[0].Reads = s.reads("a b unanswered") }, []Kind{Lost}},
		{"half of a transaction shows", func(s *story) { s.Passes[0].Reads = s.reads("a b committed doubt1 unanswered") }, []Kind{Lost}},
		{"retention comes early", func(s *story) { s.write("old").Sent, s.Least = end-time.Second, nil }, []Kind{Lost}},
		{"compaction takes a key's last value", func(s *story) { s.Replicas[2].Reads = nil }, []Kind{Lost}},
		{"a tombstone goes early", func(s *story) { s.write("j2").Sent, s.Least = end-time.Second, nil }, []Kind{Lost}},
		{"a record goes before it is replaced", func(s *story) { s.read(compacted, "k2").Reads[0].At = time.Second / 2 }, []Kind{Lost}},
		{"a group skips a record", func(s *story) { s.Passes[5].Reads = nil }, []Kind{Lost}},
		{"a copy is missing", func(s *story) { s.write("b'").CopyOf = "committed" }, []Kind{Lost}},

		{"a retry is stored again", func(s *story) { s.read(plain, "a b committed unanswered", Read{Offset: 9, ID: "a"}) }, []Kind{Repeated}},
		{"a record is copied twice", func(s *story) { s.write("b'").CopyOf = "a" }, []Kind{Lost, Repeated}},

		{"a write overtakes another", func(s *story) { s.Writes[0], s.Writes[1] = s.Writes[1], s.Writes[0] }, []Kind{Reordered}},
		{"a reader goes back", func(s *story) { s.read(plain, "a b a") }, []Kind{Reordered}},
		{"a reader gets an offset twice", func(s *story) { s.read(plain, "a a") }, []Kind{Reordered}},

		{"an aborted record is read", func(s *story) { s.read(plain, "a b committed aborted") }, []Kind{AbortedRead}},
		{"an open transaction is read", func(s *story) { s.read(plain, "a b committed").Reads[2].At = time.Second }, []Kind{AbortedRead}},
		{"an aborted offset takes effect", func(s *story) { s.Commits[2].Txn = "no" }, []Kind{AbortedRead}},

		{"an offset is acknowledged twice", func(s *story) {
			s.send(plain, Write{ID: "rival", Txn: "no"})
			s.write("rival").Writer = "another"
		}, []Kind{TwoValues}},
		{"readers disagree", func(s *story) {
			s.write("dropped").Writer = "another"
			s.read(plain, "a b committed", Read{Offset: 3, ID: "dropped", At: end})
		}, []Kind{Lost, TwoValues}},

		{"a record is damaged", func(s *story) { s.read(copied, "a' b'", Read{Offset: 2, ID: "noise"}) }, []Kind{Invented}},
		{"a record is in another partition", func(s *story) { s.read(Partition{"plain", 1}, "a") }, []Kind{Invented}},
		{"an offset comes from nowhere", func(s *story) { s.Lookups[1].Offset = 0 }, []Kind{Invented}},
		{"a deleted key stays", func(s *story) { s.Replicas[3].Reads = s.reads("k2 j1") }, []Kind{Resurrected}},

		{"a confirmed commit is forgotten", func(s *story) { s.Lookups[2].Offset = 1 }, []Kind{WentBack}},
		{"an offset that was seen is forgotten", func(s *story) { s.Lookups = append(s.Lookups, Lookup{plain, "copiers", -1, end, end}) }, []Kind{WentBack}},

		{"a replica has another epoch", func(s *story) { s.Replicas[1].Reads[0].LeaderEpoch = 1 }, []Kind{Diverged}},
		{"a replica lacks an aborted record", func(s *story) { s.Replicas[1].Reads = slices.Delete(s.Replicas[1].Reads, 3, 4) }, []Kind{Diverged}},
		{"a replica has another record", func(s *story) { s.Replicas[3].Reads[1].ID = "noise" }, []Kind{Lost, TwoValues, Diverged}},
		{"a replica is short", func(s *story) { s.Replicas[1].Reads = s.reads("a") }, []Kind{Lost, Diverged}},

		{"the cluster does not recover", func(s *story) { s.Failures = []Note{{What: "no leader"}} }, []Kind{Failed}},
		{"no fault was injected", func(s *story) { s.Faults = nil }, []Kind{TooLittle}},
		{"no fault moved a leader", func(s *story) { s.Passes[3].Reads[1].LeaderEpoch = 0 }, []Kind{TooLittle}},
		{"nothing was compacted", func(s *story) { s.Passes[2].Reads = s.reads("k1 k2 j1 j2") }, []Kind{TooLittle}},
		{"a partition was not read to its end", func(s *story) { s.Passes[0].Finished = 0 }, []Kind{TooLittle}},
		{"nothing happened", func(s *story) { s.History = History{Least: s.Least} }, []Kind{TooLittle}},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := soundStory()
			s.Queue = Queue{} // whose jobs these edits would disturb
			test.edit(s)
			if found := s.check(); !slices.Equal(slices.Sorted(maps.Keys(found)), test.want) {
				t.Errorf("want %q, and found\n%v", test.want, found)
			}
		})
	}
}

func TestCheckFindsEachAnomalyOfAQueue(t *testing.T) {
	for name, test := range map[string]struct {
		edit func(*Queue)
		want Kind
	}{
		"a job is passed over":                        {func(q *Queue) { q.Deliveries = q.Deliveries[:5] }, Lost},
		"a letter is missing":                         {func(q *Queue) { q.Letters = q.Letters[:2] }, Lost},
		"a job that was accepted too late is dropped": {func(q *Queue) { q.Deliveries[1].Verdict = Released }, Lost},
		"a rejected job comes back":                   {func(q *Queue) { q.Deliveries[2].Verdict = Rejected }, CameBack},
		"an accepted job comes back":                  {func(q *Queue) { q.Deliveries[0].Confirmed = true }, CameBack},
		"an accepted job gets a letter":               {func(q *Queue) { q.Letters = append(q.Letters, Letter{0, 2}) }, CameBack},
		"an attempt is repeated":                      {func(q *Queue) { q.Deliveries[3].Attempt = 1 }, WrongAttempts},
		"an attempt is past the limit":                {func(q *Queue) { q.Deliveries[3].Attempt = 3 }, WrongAttempts},
		"an attempt is not counted":                   {func(q *Queue) { q.Deliveries[2].Attempt = 0 }, WrongAttempts},
		"a job is given up early":                     {func(q *Queue) { q.Letters[0].Attempts = 1 }, WrongAttempts},
		"a job has another one's record":              {func(q *Queue) { q.Deliveries[0].ID = "b" }, Invented},
		"a letter is about no job":                    {func(q *Queue) { q.Letters = append(q.Letters, Letter{99, 2}) }, Invented},
	} {
		s := soundStory()
		test.edit(&s.Queue)
		if found := s.check(); len(found) != 1 || found[test.want] == nil {
			t.Errorf("%s: want %q, and found\n%v", name, test.want, found)
		}
	}
}

func TestPrintPutsEachMentionOfARecordOnALine(t *testing.T) {
	var text strings.Builder
	if err := soundStory().Print(&text); err != nil {
		t.Fatal(err)
	}
	var got []string
	for line := range strings.Lines(text.String()) {
		if kind, _, _ := strings.Cut(line, " {"); strings.Contains(line, `"ID":"k2"`) {
			got = append(got, kind)
		}
	}
	if want := []string{"write", "read compacted-0 by final", "stored compacted-0 on 1", "stored compacted-0 on 2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
