package controller_test

import (
	"slices"
	"testing"
	"time"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/scram"
)

const backupRevision = 100

func holds(id meta.TopicID, name string, partitions ...int32) meta.Holding {
	return meta.Holding{ID: id, Name: name, Partitions: partitions}
}

// restore ends a restore of the scene's draft. Inventories are of brokers 1 and up, which have seen
// later metadata unless they say otherwise.
func (s *scene) restore(inventories ...meta.Inventory) (unset []string) {
	all := controller.Inventories{}
	for i, inventory := range inventories {
		if inventory.BrokerID = int32(i + 1); inventory.Revision == 0 {
			inventory.Revision = 2 * backupRevision
		}
		all[inventory.BrokerID] = inventory
	}
	s.d.Restore = meta.Restore{From: backupRevision, Pending: true}
	unset, _ = controller.EndRestore(s.d, s.settings, all, s.now)
	return unset
}

func holding(topics ...meta.Holding) meta.Inventory { return meta.Inventory{Topics: topics} }

func TestRestoreAwaitsTheBrokersOfTheNewestMetadata(t *testing.T) {
	d := cluster(t, "", "", "")
	d.Restore.From = backupRevision
	for name, test := range map[string]struct {
		all     controller.Inventories
		missing []int32
	}{
		"an empty folder":      {controller.Inventories{1: {}}, []int32{2, 3}},
		"older than backup":    {controller.Inventories{1: {Revision: 50, Brokers: []int32{1}}}, []int32{2, 3}},
		"one joined, one left": {controller.Inventories{1: {Revision: 150, Brokers: []int32{1, 2, 3}}, 2: {Revision: 200, Brokers: []int32{1, 2, 4}}}, []int32{4}},
		"all":                  {controller.Inventories{1: {}, 2: {Revision: 200, Brokers: []int32{1, 2}}}, nil},
	} {
		if missing, complete := test.all.Missing(&d.Image); !slices.Equal(missing, test.missing) || complete != (missing == nil) {
			t.Errorf("%s: %v are missing (complete: %v), want %v", name, missing, complete, test.missing)
		}
	}
	if _, complete := (controller.Inventories{1: {}}).Missing(new(meta.Image)); complete {
		t.Error("an empty folder completed a restore of nothing")
	}
}

func TestRestoreTrustsNoISRAndRaisesTheEpoch(t *testing.T) {
	for _, settings := range []config.Values{nil, majority} {
		s := newScene(t, 3, 3, settings)
		all := holding(holds(s.id.Topic, "t", 0))
		all.LeaderEpoch = 40
		s.restore(all, all, all)
		if epoch := s.state().LeaderEpoch; epoch <= 40 || s.d.Restore.Pending {
			t.Fatalf("the leader epoch is %d, and the restore %+v", epoch, s.d.Restore)
		}
		for id := range int32(3) {
			s.wantLeader(meta.NoLeader)
			s.register(id+1, "", controller.Losses{})
			s.vote(id+1, 20*id, 5)
			s.wait(time.Minute)
		}
		s.wantLeader(3)
	}
}

func TestRestoreGivesAPartitionTheBrokersThatHaveIt(t *testing.T) {
	for name, test := range map[string]struct{ holders, want []int32 }{
		"unchanged":        {[]int32{1, 2}, []int32{1, 2}},
		"never written":    {nil, []int32{1, 2}},
		"moved":            {[]int32{3, 4}, []int32{3, 4}},
		"moving":           {[]int32{1, 2, 4}, []int32{1, 2, 4}},
		"one disk is lost": {[]int32{2}, []int32{1, 2}},
		"moved back":       {[]int32{3}, []int32{1, 3}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 3, 2, nil)
			leaving := *s.state()
			leaving.Leaving = []int32{3}
			s.d.PutPartition(s.id, leaving)
			inventories := make([]meta.Inventory, 4)
			for _, id := range test.holders {
				inventories[id-1] = holding(holds(s.id.Topic, "t", 0))
			}
			for range 2 { // as after a merger's crash
				s.restore(inventories...)
				s.want(s.state().Replicas, test.want...)
				s.want(s.state().Leaving)
			}
		})
	}
}

func TestRestoreForgetsABrokerThatHasLeft(t *testing.T) {
	s := newScene(t, 3, 3, nil)
	s.restore(holding(), holding())
	s.want(s.state().Replicas, 1, 2)
	if s.d.Brokers[3] != nil {
		t.Error("broker 3 is still on record")
	}
}

func TestRestoreAddsTopicsAndPartitions(t *testing.T) {
	s := newScene(t, 2, 2, nil)
	both := holding(holds(s.id.Topic, "t", 2), holds(meta.TopicID{1}, "new", 1), holds(meta.TopicID{2}, controller.OffsetsTopic, 7))
	unset := s.restore(both, both, holding(holds(meta.TopicID{3}, "no name", 0)))
	if !slices.Equal(unset, []string{controller.OffsetsTopic, "new"}) {
		t.Errorf("the settings of %v are lost", unset)
	}
	for name, count := range map[string]int{"t": 3, "new": 2, controller.OffsetsTopic: 50} {
		partitions := s.d.Topic(name).Partitions
		if len(partitions) != count || slices.ContainsFunc(partitions, func(p meta.Partition) bool { return len(p.Replicas) != 2 }) {
			t.Errorf("%s has the partitions %+v, want %d with two replicas", name, partitions, count)
		}
	}
	own := s.d.Topic("new").Settings
	if own["retention.ms"] != "-1" || own["retention.bytes"] != "-1" || own["cleanup.policy"] != "delete" {
		t.Errorf("a topic whose settings are lost has %v", own)
	}
	if policy := s.d.Topic(controller.OffsetsTopic).Settings["cleanup.policy"]; policy != "compact" {
		t.Errorf("the offsets' policy is %q", policy)
	}
}

func TestRestoreTakesDefinitionsFromWhicheverIsNewer(t *testing.T) {
	for revision, want := range map[int64]string{backupRevision - 1: "1", backupRevision + 1: "-1"} {
		s := newScene(t, 2, 1, config.Values{"retention.ms": "1"})
		create(t, s.d, spec("deleted", 0, 1, 1))
		settings := config.Values{"retention.ms": "-1"}
		s.restore(meta.Inventory{Catalog: meta.Catalog{
			Revision: revision, Settings: map[int32]config.Values{meta.AllBrokers: {"log.retention.ms": "-1"}},
			Groups: meta.Groups{"node": {ID: "g", Settings: config.Values{"share.delivery.count.limit": "9"}}},
			Topics: []meta.Definition{
				{ID: s.id.Topic, Name: "t", Partitions: 4, Replicas: 1, Settings: settings},
				{ID: meta.TopicID{1}, Name: "empty", Partitions: 3, Replicas: 2, Settings: settings},
			},
		}}, holding())
		topic, empty, newer := s.d.Topic("t"), s.d.Topic("empty"), revision > backupRevision
		if topic.Settings["retention.ms"] != want || newer && len(topic.Partitions) != 4 || (len(s.d.Settings) == 1) != newer {
			t.Errorf("a catalog of revision %d leaves %+v and the settings %v", revision, topic, s.d.Settings)
		}
		if (len(s.d.Groups()) == 1) != newer {
			t.Errorf("a catalog of revision %d leaves the groups %v", revision, s.d.Groups())
		}
		if (s.d.Topic("deleted") == nil) != newer || (empty != nil) != newer || newer && len(empty.Partitions[2].Replicas) != 2 {
			t.Errorf("a catalog of revision %d leaves %+v and %+v", revision, s.d.Topic("deleted"), empty)
		}
	}
}

func TestRestoreGivesANameToTheTopicThatHadItLast(t *testing.T) {
	backedUp, other := spec("t", 0, 1, 1).ID, meta.TopicID{1}
	seen := func(revision int64, id meta.TopicID) meta.Inventory {
		return meta.Inventory{Revision: revision, Topics: []meta.Holding{holds(id, "t", 0)}}
	}
	listed := func(inventory meta.Inventory, id meta.TopicID) meta.Inventory {
		inventory.Catalog = meta.Catalog{Revision: inventory.Revision, Topics: []meta.Definition{{ID: id, Name: "t", Partitions: 1, Replicas: 1}}}
		return inventory
	}
	stray := seen(300, other)
	stray.Topics[0].Stray = true
	for name, test := range map[string]struct {
		inventories []meta.Inventory
		want        meta.TopicID
	}{
		"made again":                 {[]meta.Inventory{seen(200, other), {}}, other},
		"made again while one slept": {[]meta.Inventory{seen(150, backedUp), seen(200, other)}, other},
		"an earlier one":             {[]meta.Inventory{seen(200, backedUp), seen(50, other)}, backedUp},
		"made again, and empty":      {[]meta.Inventory{listed(seen(150, backedUp), backedUp), listed(meta.Inventory{Revision: 200}, other)}, other},
		"made since every catalog":   {[]meta.Inventory{listed(seen(200, backedUp), backedUp), listed(seen(150, other), backedUp)}, other},
		"a stray":                    {[]meta.Inventory{{}, stray}, backedUp},
	} {
		s := newScene(t, 2, 1, nil)
		s.restore(test.inventories...)
		s.restore(test.inventories...) // as after a merger's crash
		if got := s.d.Topic("t").ID; got != test.want || s.d.TopicCount() != 1 || len(s.d.Removals) != 0 {
			t.Errorf("%s: the name went to %v, with %d topics and the removals %v", name, got, s.d.TopicCount(), s.d.Removals)
		}
	}
}

func TestRestoreKeepsARemovalUnlessItsTopicLivedOn(t *testing.T) {
	for revision, removed := range map[int64]bool{backupRevision - 1: true, backupRevision + 1: false} {
		s := newScene(t, 1, 1, nil)
		controller.DeleteTopic(s.d, s.d.Topic("t"))
		s.restore(meta.Inventory{Revision: revision, Topics: []meta.Holding{holds(s.id.Topic, "t", 0)}})
		if (s.d.Topic("t") == nil) != removed || (s.d.Removals[s.id.Topic] != nil) != removed {
			t.Errorf("a holder at revision %d leaves the topic %v and the removals %v", revision, s.d.Topic("t"), s.d.Removals)
		}
	}
}

func TestRestoreTakesUsersOnlyFromACatalogThatIsNewerThanTheBackup(t *testing.T) {
	for revision, want := range map[int64]int{backupRevision - 1: 1, backupRevision + 1: 0} {
		s := newScene(t, 1, 1, nil)
		s.d.PutUser("alice", meta.User{Credentials: scram.Credentials{scram.SHA256: {}}})
		s.restore(meta.Inventory{Catalog: meta.Catalog{Revision: revision}})
		if got := len(s.d.Security().Users); got != want {
			t.Errorf("a catalog of revision %d leaves %d users", revision, got)
		}
	}
}
