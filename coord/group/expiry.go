package group

import "github.com/weir-mq/weir/coord/machine"

// dropOrphans deletes the offsets of topics that have been deleted.
func (sh *shard) dropOrphans(s *machine.Step) {
	catalog := sh.catalog.Load()
	for _, g := range sh.groups {
		// A tombstone takes all of a partition's offsets, so it waits while one of them is for
		// a new topic of the same name. Orphans are not served meanwhile.
		orphaned := map[topicPartition]bool{}
		for tp, o := range g.allOffsets() {
			if catalog.orphaned(o) {
				orphaned[tp] = true
			}
		}
		if len(orphaned) == 0 {
			continue
		}
		for tp, o := range g.allOffsets() {
			if !catalog.orphaned(o) {
				delete(orphaned, tp)
			}
		}
		for tp := range orphaned {
			g.deleteOffset(s, tp)
		}
	}
}

// expire deletes the offsets that have expired, and the empty groups that are left with none.
func (sh *shard) expire(s *machine.Step) {
	sh.dropOrphans(s)
	for _, g := range sh.groups {
		for tp, o := range g.offsets {
			if g.expired(o, s.Now.UnixMilli(), sh.settings.OffsetsRetention.Milliseconds()) && !g.subscribesTo(tp.topic) && !g.unstable(tp) {
				g.deleteOffset(s, tp)
			}
		}
		if g.empty() && !g.shares() && len(g.offsets) == 0 && len(g.pending) == 0 && len(g.classic.invited) == 0 {
			g.dissolve(s)
			s.MayCut()
		}
	}
	s.After(sh.settings.OffsetsRetentionCheckInterval, sh.expire)
}

// expired says whether an offset's time is up, given that no member subscribes to its topic.
func (g *group) expired(o offset, nowMs, retentionMs int64) bool {
	sinceMs := o.committedMs
	switch classic := g.classic; {
	case classic.protocolType == "": // it never had a classic member
	case classic.state == stateEmpty:
		// An offset that is set while the group is empty gets its full time too.
		sinceMs = max(sinceMs, classic.changedMs)
	case classic.state != stateStable || classic.topics == nil:
		return false
	}
	if o.expiresMs != noExpiry {
		return nowMs >= o.expiresMs
	}
	return nowMs-retentionMs >= sinceMs
}
