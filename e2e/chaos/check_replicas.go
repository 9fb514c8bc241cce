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

// checkDeletions finds keys of which a replica has kept a value, and dropped a later tombstone.
func (c *checker) checkDeletions(a *Replica, stored map[int64]Read) {
	kept := map[string]string{}
	for _, r := range c.owed[a.Partition] {
		switch _, found := stored[r.offset]; {
		case found && r.Tombstone:
			delete(kept, r.Key)
		case found:
			kept[r.Key] = r.ID
		case r.Tombstone && kept[r.Key] != "":
			c.report(Resurrected, "%s has %s of key %s, and not its tombstone at %v@%d", a.name(), kept[r.Key], r.Key, a.Partition, r.offset)
		}
	}
}
