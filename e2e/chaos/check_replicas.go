package chaos

// checkReplicas demands of each replica all that is owed to readers, and the same as the others have.
func (c *checker) checkReplicas() {
	c.tally[ReplicasOnDisk] = len(c.Replicas)
	for i := range c.Replicas {
		a := &c.Replicas[i]
		c.checkGaps(&Pass{Partition: a.Partition, Reader: a.name(), Finished: a.At, Reads: a.Reads})
		stored := map[int64]Read{}
		for _, r := range a.Reads {
			stored[r.Offset] = r
		}
		c.checkDeletions(a, stored)
		for j := range c.Replicas {
			if b := &c.Replicas[j]; i != j && a.Partition == b.Partition {
				c.compareReplicas(a, stored, b)
			}
		}
	}
}

// compareReplicas looks for b's records in a. Each replica compacts and expires in its own time.
func (c *checker) compareReplicas(a *Replica, stored map[int64]Read, b *Replica) {
	for _, theirs := range b.Reads {
		switch ours, found := stored[theirs.Offset]; {
		case found && (ours.ID != theirs.ID || ours.LeaderEpoch != theirs.LeaderEpoch):
			c.report(Diverged, "%v@%d is %s of epoch %d on broker %d, and %s of epoch %d on broker %d",
				a.Partition, ours.Offset, ours.ID, ours.LeaderEpoch, a.Broker, theirs.ID, theirs.LeaderEpoch, b.Broker)
		case !found && theirs.Offset >= a.Start && !c.Topics[a.Topic].Compacted:
			c.report(Diverged, "%v@%d is %s on broker %d, and missing on broker %d", a.Partition, theirs.Offset, theirs.ID, b.Broker, a.Broker)
		}
	}
}

// checkDeletions finds keys whose last record on a replica is a value, though a tombstone came later. An
// earlier value may lack its tombstone: the leader can replace that before a follower has copied it.
func (c *checker) checkDeletions(a *Replica, stored map[int64]Read) {
	last := map[string]owed{}
	for _, r := range c.owed[a.Partition] {
		if _, found := stored[r.offset]; found {
			last[r.Key] = r
		}
	}
	for _, r := range c.owed[a.Partition] {
		if kept, found := last[r.Key]; found && !kept.Tombstone && r.Tombstone && r.offset > kept.offset {
			c.report(Resurrected, "%s has %s of key %s, and not its tombstone at %v@%d", a.name(), kept.ID, r.Key, a.Partition, r.offset)
		}
	}
}
