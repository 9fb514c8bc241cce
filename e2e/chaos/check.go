package chaos

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Kind is one way to break a promise.
type Kind string

// The kinds of anomaly.
const (
	Lost          Kind = "lost"                   // acknowledged or once read, and later missing
	Repeated      Kind = "repeated"               // stored or copied twice
	Reordered     Kind = "reordered"              // stored or read out of order
	AbortedRead   Kind = "aborted read"           // visible without a commit
	TwoValues     Kind = "offset with two values" // among acknowledgements, reads and files
	Invented      Kind = "invented"               // a record or an offset that nobody sent
	Resurrected   Kind = "resurrected"            // a key that outlived its tombstone
	WentBack      Kind = "committed offset went back"
	CameBack      Kind = "finished job came back"
	WrongAttempts Kind = "wrong number of attempts"
	Diverged      Kind = "replicas differ"
	Failed        Kind = "failed"
	TooLittle     Kind = "too little happened"
)

// Anomalies describes each instance of each kind.
type Anomalies map[Kind][]string

// String gives the first few of each kind.
func (a Anomalies) String() string {
	var text strings.Builder
	for _, kind := range slices.Sorted(maps.Keys(a)) {
		fmt.Fprintf(&text, "%s: %d\n", kind, len(a[kind]))
		for _, instance := range a[kind][:min(len(a[kind]), 5)] {
			fmt.Fprintf(&text, "    %s\n", instance)
		}
	}
	return text.String()
}

// A Tally counts what happened.
type Tally map[string]int

// What a Tally counts.
const (
	AckedWrites    = "acknowledged writes"
	Reads          = "reads"
	CommittedTxns  = "committed transactions"
	AbortedTxns    = "aborted transactions"
	OffsetCommits  = "offset commits"
	OffsetLookups  = "offset lookups"
	Copies         = "copies"
	AcceptedJobs   = "jobs accepted"
	DeadJobs       = "jobs dead"
	Exhausted      = "jobs dead after workers saw every attempt"
	Expired        = "records expired"
	CompactedAway  = "records compacted"
	ReplicasOnDisk = "replicas read"
	Faults         = "faults"
	Failovers      = "changes of leader epoch" // between records that a finished pass read
)

func (t Tally) String() string {
	var counts []string
	for _, what := range slices.Sorted(maps.Keys(t)) {
		counts = append(counts, fmt.Sprint(t[what], " ", what))
	}
	return strings.Join(counts, ", ")
}

type checker struct {
	*History
	found Anomalies
	tally Tally

	writes       map[string]*Write
	transactions map[string]Transaction // with the doubts that reads have settled
	offsets      map[string]int64       // of each record that was acknowledged or read
	owed         map[Partition][]owed
}

// Check returns what is wrong with a history, and how much happened in it.
func Check(h *History) (Anomalies, Tally) {
	c := &checker{History: h, found: Anomalies{}, tally: Tally{Faults: len(h.Faults)}}
	c.index()
	c.checkIsolation()
	c.checkOffsets()
	c.checkOrder()
	c.findOwed()
	c.checkPasses()
	c.checkReplicas()
	c.checkLookups()
	c.checkProcessed()
	c.checkQueue()
	for _, failure := range h.Failures {
		c.report(Failed, "at %v: %s", failure.At, failure.What)
	}
	for _, what := range slices.Sorted(maps.Keys(h.Least)) {
		if c.tally[what] < h.Least[what] {
			c.report(TooLittle, "%d %s, of at least %d", c.tally[what], what, h.Least[what])
		}
	}
	return c.found, c.tally
}

func (c *checker) report(kind Kind, format string, args ...any) {
	c.found[kind] = append(c.found[kind], fmt.Sprintf(format, args...))
}

func (c *checker) index() {
	c.writes, c.transactions = map[string]*Write{}, map[string]Transaction{}
	for _, w := range c.Writes {
		if c.writes[w.ID] = w; w.Acked {
			c.tally[AckedWrites]++
		}
	}
	for _, t := range c.Transactions {
		switch c.transactions[t.Name] = *t; t.Outcome {
		case Committed:
			c.tally[CommittedTxns]++
		case Aborted:
			c.tally[AbortedTxns]++
		}
	}
}
