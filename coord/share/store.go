package share

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/machine"
	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/wire/record"
)

const (
	// A record's key is this byte, a topic's id, a partition, a page's number and a group's id. Its value is
	// the page, which for page 0 follows the numbers of a claim.
	pageKey        = 0xff // no key of Kafka's starts with it
	pageKeyBytes   = 1 + 16 + 4 + 1
	pageEntryBytes = 256 // roughly the memory that a page takes beside its own and its group's id
	// maxMessageBytes is the size of pages from which a message, or its answer, takes no more.
	maxMessageBytes = 1 << 20
)

var errFenced = refusal.New(kerr.FencedStateEpoch, "the group's state in the partition has been reset, or another leader has it")

// A shard is the stored windows of the groups in one partition of the state topic.
type shard struct {
	service *Service
	groups  map[string]map[Partition]*stored
	bytes   int64
	// nextEpoch is above the offset of each record so far, so no state epoch is used twice.
	nextEpoch int64
}

type stored struct {
	claim
	pages pages
}

// A claim is the right to save a window.
type claim struct {
	// LeaderEpoch is that of the last leader to open it. StateEpoch is new with each opening and each reset.
	LeaderEpoch, StateEpoch int64
	// Sequence counts the saves since, so that one that was given up for lost cannot undo a later one.
	Sequence int64
}

// Apply implements machine.State.
func (sh *shard) Apply(r machine.Record, at machine.Origin) (err error) {
	sh.nextEpoch = at.Offset + 1
	if len(r.Key) < pageKeyBytes || r.Key[0] != pageKey {
		return nil
	}
	name := Partition{[16]byte(r.Key[1:]), int32(binary.BigEndian.Uint32(r.Key[17:]))}
	page, group := int(r.Key[pageKeyBytes-1]), string(r.Key[pageKeyBytes:])
	if sh.groups[group] == nil {
		sh.groups[group] = map[Partition]*stored{}
	}
	e := sh.groups[group][name]
	if e == nil {
		e = &stored{pages: pages{}}
		sh.groups[group][name] = e
	}
	if old, had := e.pages[page]; had {
		sh.bytes -= int64(pageEntryBytes + len(group) + len(old))
		delete(e.pages, page)
	}
	if content := r.Value; content != nil {
		if page == 0 {
			content, err = readNumbers(content, &e.LeaderEpoch, &e.StateEpoch, &e.Sequence)
		}
		sh.bytes += int64(pageEntryBytes + len(group) + len(content))
		e.pages[page] = bytes.Clone(content)
	}
	if len(e.pages) == 0 {
		if delete(sh.groups[group], name); len(sh.groups[group]) == 0 {
			delete(sh.groups, group)
		}
	}
	return err
}

// ApplyMarker implements machine.State. No transaction writes to the state topic.
func (*shard) ApplyMarker(record.Marker, machine.Origin) {}

// Loaded implements machine.State.
func (sh *shard) Loaded(s *machine.Step) { sh.dropOrphans(s) }

// Dropped implements machine.State.
func (*shard) Dropped() {}

func keyOf(group string, name Partition, page int) []byte {
	key := append(append(make([]byte, 0, pageKeyBytes+len(group)), pageKey), name.Topic[:]...)
	return append(append(binary.BigEndian.AppendUint32(key, uint32(name.Index)), byte(page)), group...)
}

// write stores a claim, and the changed pages that go with it.
func (sh *shard) write(s *machine.Step, group string, name Partition, c claim, changed pages) {
	var old pages
	if e := sh.groups[group][name]; e != nil {
		old = e.pages
	}
	first := old[0]
	for page, content := range changed {
		switch {
		case page < 0 || page >= pageCount || bytes.Equal(content, old[page]):
		case page == 0:
			first = content
		case len(content) == 0:
			s.Write(machine.Record{Key: keyOf(group, name, page)})
		default:
			s.Write(machine.Record{Key: keyOf(group, name, page), Value: content})
		}
	}
	s.Write(machine.Record{Key: keyOf(group, name, 0), Value: append(appendNumbers(nil, c.LeaderEpoch, c.StateEpoch, c.Sequence), first...)})
}

// reset has a window start at an offset, and ends the claim to it.
func (sh *shard) reset(s *machine.Step, group string, name Partition, offset int64) {
	c, w := claim{StateEpoch: sh.nextEpoch}, newWindow(offset)
	if e := sh.groups[group][name]; e != nil {
		c.LeaderEpoch = e.LeaderEpoch
		if old, err := e.pages.decode(); err == nil { // a reset is also the way out of pages that cannot be read
			w.bookmarks = old.bookmarks
		}
	}
	sh.write(s, group, name, c, w.encode().since(nil))
}

// admit says whether a group may have a window in a partition, after a number of new ones that are yet to be written.
func (sh *shard) admit(group string, name Partition, offset int64, unwritten int) error {
	// A topic that this broker's metadata lacks is taken for deleted, so none is let in before it is known.
	switch t, limit := sh.service.image.Load().TopicByID(name.Topic), sh.service.settings.Shares.MaxStateBytes; {
	case t == nil || name.Index < 0 || int(name.Index) >= len(t.Partitions):
		return kerr.UnknownTopicOrPartition
	case offset < 0:
		return refusal.New(kerr.InvalidRequest, "a start offset cannot be %d", offset)
	case sh.bytes+int64(unwritten)*int64(pageEntryBytes+len(group)) >= limit && sh.groups[group][name] == nil:
		return refusal.New(kerr.PolicyViolation, "the state of share groups has reached share.coordinator.state.max.bytes (%d)", limit)
	}
	return nil
}

// open gives a partition's leader the claim to a window.
func (sh *shard) open(s *machine.Step, group string, o *operation) (out outcome) {
	if sh.groups[group][o.Partition] == nil {
		if o.Start == nil {
			return out
		}
		if err := sh.admit(group, o.Partition, *o.Start, 0); err != nil {
			return outcome{Failure: refusal.RemoteOf(err)}
		}
		sh.reset(s, group, o.Partition, *o.Start)
	}
	e := sh.groups[group][o.Partition]
	if o.Claim.LeaderEpoch < e.LeaderEpoch {
		return outcome{Failure: refusal.RemoteOf(refusal.New(kerr.NotLeaderForPartition, "a later leader has the group's state in the partition"))}
	}
	sh.write(s, group, o.Partition, claim{LeaderEpoch: o.Claim.LeaderEpoch, StateEpoch: sh.nextEpoch}, nil)
	return outcome{Claim: e.claim, Pages: maps.Clone(e.pages)}
}

// save checks a claim, and stores the pages if there are any.
func (sh *shard) save(s *machine.Step, group string, o *operation) outcome {
	switch e := sh.groups[group][o.Partition]; {
	case e == nil || e.StateEpoch != o.Claim.StateEpoch || e.Sequence > o.Claim.Sequence:
		return outcome{Failure: refusal.RemoteOf(errFenced)}
	case len(o.Pages) > 0:
		sh.write(s, group, o.Partition, o.Claim, o.Pages)
	}
	return outcome{}
}

func (sh *shard) remove(s *machine.Step, group string, doomed func(Partition) bool) {
	for name, e := range sh.groups[group] {
		if doomed(name) {
			for page := range e.pages {
				s.Write(machine.Record{Key: keyOf(group, name, page)})
			}
			s.MayCut()
		}
	}
}

// dropOrphans forgets the topics that have been deleted.
func (sh *shard) dropOrphans(s *machine.Step) {
	im := sh.service.image.Load()
	for group := range sh.groups {
		sh.remove(s, group, func(name Partition) bool { return im.TopicByID(name.Topic) == nil })
	}
}

// describe leaves out of each lag what lies beyond the window, and says where that starts.
func (sh *shard) describe(group string) (summaries []Summary, ends []int64, _ error) {
	for _, name := range slices.SortedFunc(maps.Keys(sh.groups[group]), Partition.compare) {
		w, err := sh.groups[group][name].pages.decode()
		if err != nil {
			return nil, nil, err
		}
		counts := Counts{InFlight: w.held() + w.dying(), Waiting: w.records[waiting], Dead: w.dead}
		summaries, ends = append(summaries, Summary{name, w.start(), counts.InFlight + counts.Waiting, counts, w.bookmarks}), append(ends, w.end)
	}
	return summaries, ends, nil
}

// serve is the handler for all messages to the store.
func (sh *shard) serve(s *machine.Step, m *message) (a answer, err error) {
	group := string(m.Group)
	var unwritten int
	for _, st := range m.Starts {
		if err := sh.admit(group, st.Partition, st.Offset, unwritten); err != nil {
			return a, err
		}
		if sh.groups[group][st.Partition] == nil {
			unwritten++
		}
	}
	for _, st := range m.Starts {
		sh.reset(s, group, st.Partition, st.Offset)
		s.MayCut()
	}
	if m.Delete {
		sh.remove(s, group, func(name Partition) bool { return len(m.Topics) == 0 || slices.Contains(m.Topics, name.Topic) })
	}
	if m.Describe {
		a.Summaries, a.Offsets, err = sh.describe(group)
	}
	var answerBytes int
	for i := range m.Operations {
		var out outcome
		switch o := &m.Operations[i]; {
		case !o.Open:
			out = sh.save(s, group, o)
		case answerBytes < maxMessageBytes:
			out = sh.open(s, group, o)
		default:
			out.Failure = refusal.RemoteOf(kerr.CoordinatorLoadInProgress)
		}
		a.Outcomes, answerBytes = append(a.Outcomes, out), answerBytes+out.Pages.size()
		s.MayCut()
	}
	if len(m.Operations) == 0 { // a saver acts only on what it has written
		err = cmp.Or(err, s.Confirm())
	}
	return a, err
}
