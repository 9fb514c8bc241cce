package chaos

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"time"
)

// A History is all that is known of one trial. Its times count from Began.
type History struct {
	Seed   uint64
	Began  time.Time
	Topics map[string]Topic
	// Least is how much must have happened for the trial to prove anything.
	Least Tally

	Writes       []*Write // in the order in which they were sent
	Transactions []*Transaction
	Passes       []*Pass
	Commits      []*Commit
	Lookups      []Lookup
	Queue        Queue
	Replicas     []Replica
	Faults       []Note
	// Failures are what no fault excuses, such as a crash or a cluster that does not recover.
	Failures []Note
}

// A Topic says what may remove records.
type Topic struct {
	Compacted bool
	// Retention is how long a record must stay, or in a compacted topic a tombstone. 0 is for ever.
	Retention time.Duration
}

// A Partition names one.
type Partition struct {
	Topic string
	Index int32
}

func (p Partition) String() string { return fmt.Sprintf("%s-%d", p.Topic, p.Index) }

func (p Partition) compare(q Partition) int {
	return cmp.Or(cmp.Compare(p.Topic, q.Topic), cmp.Compare(p.Index, q.Index))
}

// A Write is a record that a producer sent. Unless it was acknowledged, it may or may not be stored.
type Write struct {
	Partition
	ID        string // unique, and covers the content
	Writer    string // one instance of a producer
	Key       string `json:",omitzero"`
	Tombstone bool   `json:",omitzero"`
	Txn       string `json:",omitzero"`
	// Group made this record as its one copy of the record CopyOf.
	Group, CopyOf string `json:",omitzero"`

	Sent   time.Duration
	Acked  bool
	Offset int64
}

// An Outcome is what a producer knows of its transaction.
type Outcome string

// The outcomes. A transaction whose commit was never asked for is aborted.
const (
	Aborted   Outcome = "aborted"
	InDoubt   Outcome = "in doubt"
	Committed Outcome = "committed"
)

// A Transaction is named by its writes and commits. One of its records must go to a topic that keeps
// everything, so that the final pass settles any doubt.
type Transaction struct {
	Name    string
	Outcome Outcome
	Asked   time.Duration // when the commit was asked for
}

// A Pass is one reader's unbroken way through a partition. It begins at the log's start, or for a
// member of a group at its first read.
type Pass struct {
	Partition
	Reader      string
	Group       string `json:",omitzero"`
	Uncommitted bool   `json:",omitzero"`
	// Finished is when it reached the log's end, if it did so after the last write.
	Finished time.Duration `json:",omitzero"`
	Reads    []Read        `json:"-"`
}

// A Read is a record as a reader got it, or as a replica stores it.
type Read struct {
	Offset      int64
	ID          string
	LeaderEpoch int32
	At          time.Duration
}

// A Commit is an offset that a member tried to commit for its group.
type Commit struct {
	Partition
	Group  string
	Offset int64
	Txn    string `json:",omitzero"`
	// Acked is when it was confirmed, if it was. In a transaction it never is: it takes effect with the marker.
	Acked time.Duration `json:",omitzero"`
}

// A Lookup is a group's committed offset as its coordinator gave it, or -1 for none.
type Lookup struct {
	Partition
	Group           string
	Offset          int64
	Asked, Answered time.Duration
}

// A Queue is what a share group did with the jobs in one partition.
type Queue struct {
	Partition
	Attempts   int // the group's limit
	Deliveries []*Delivery
	Letters    []Letter
}

// A Verdict is what a worker said of a job. One that was killed first said nothing.
type Verdict string

// The verdicts.
const (
	Accepted Verdict = "accepted"
	Released Verdict = "released"
	Rejected Verdict = "rejected"
)

// A Delivery is a job as a worker got it.
type Delivery struct {
	Worker    string
	Offset    int64
	ID        string
	Attempt   int
	At        time.Duration
	Verdict   Verdict `json:",omitzero"`
	Confirmed bool
}

// A Letter is a record of the dead-letter topic, about the job at Offset.
type Letter struct {
	Offset   int64
	Attempts int
}

// A Replica is what a broker's files held at the end, below the final high watermark, with markers.
type Replica struct {
	Partition
	Broker int32
	Start  int64
	At     time.Duration
	Reads  []Read `json:"-"`
}

func (r *Replica) name() string { return fmt.Sprint("the disk of broker ", r.Broker) }

// A Note is something that happened.
type Note struct {
	At   time.Duration
	What string
}

// Print writes one event a line, as its kind and JSON, so that grep can follow a record or an offset.
func (h *History) Print(to io.Writer) error {
	w := bufio.NewWriter(to) // keeps its first error for Flush
	printAll(w, "trial", map[string]any{"Seed": h.Seed, "Began": h.Began, "Topics": h.Topics, "Least": h.Least})
	printAll(w, "fault", h.Faults...)
	printAll(w, "failure", h.Failures...)
	printAll(w, "write", h.Writes...)
	printAll(w, "transaction", h.Transactions...)
	printAll(w, "commit", h.Commits...)
	printAll(w, "lookup", h.Lookups...)
	printAll(w, "delivery", h.Queue.Deliveries...)
	printAll(w, "letter", h.Queue.Letters...)
	for _, p := range h.Passes {
		printAll(w, "pass", p)
		printAll(w, fmt.Sprintf("read %v by %s", p.Partition, p.Reader), p.Reads...)
	}
	for _, r := range h.Replicas {
		printAll(w, "replica", r)
		printAll(w, fmt.Sprintf("stored %v on %d", r.Partition, r.Broker), r.Reads...)
	}
	return w.Flush()
}

func printAll[T any](w io.Writer, kind string, events ...T) {
	for _, event := range events {
		text, _ := json.Marshal(event) // plain data cannot fail
		fmt.Fprintf(w, "%s %s\n", kind, text)
	}
}
