//go:build e2e

package differential

import "github.com/twmb/franz-go/pkg/kmsg"

// playCluster asks about the one broker, and for moves that one broker cannot make.
func playCluster(s *sequence) {
	s.createTopic(2)
	s.run(130, s.findCoordinator, s.findCoordinator, s.describeCluster, s.describeLogDirs, s.alterLogDirs, s.electLeaders, s.listReassignments)
	if !s.rig.old {
		s.probe(&kmsg.FindCoordinatorRequest{Version: 6, CoordinatorType: 2, CoordinatorKeys: []string{"not a share partition"}})
		s.probe(&kmsg.ElectLeadersRequest{Version: 2, ElectionType: 2, TimeoutMillis: 60_000})
		s.run(75, s.apiVersions, s.apiVersions, s.reassign, s.unregisterBroker, s.updateFeatures)
	}
}

func (s *sequence) apiVersions() {
	req := deal[kmsg.ApiVersionsRequest](s)
	req.ClientSoftwareName, req.ClientSoftwareVersion = mostly(s, "weir-test", "", "a b", "-a"), mostly(s, "1.0", "", "1.")
	if s.oneIn(2) {
		cluster := send[*kmsg.DescribeClusterResponse](s, kmsg.NewPtrDescribeClusterRequest()).ClusterID
		req.ClusterID, req.NodeID = pick(s, &cluster, &cluster, new("other"), nil), pick[int32](s, 1, 1, 7, -1)
	}
	s.probe(req)
}

func (s *sequence) findCoordinator() {
	key := func() string { return mostly(s, s.name(pick(s, "a", "b")), "") }
	req := deal[kmsg.FindCoordinatorRequest](s)
	req.CoordinatorType, req.CoordinatorKey, req.CoordinatorKeys = pick[int8](s, 0, 1), key(), mostly(s, some(s, 3, key), nil)
	if req.Version > 0 && !s.rig.old && s.oneIn(8) {
		req.CoordinatorType = pick[int8](s, 2, 9)
	}
	s.probe(req)
}

func (s *sequence) describeCluster() {
	req := deal[kmsg.DescribeClusterRequest](s)
	req.IncludeClusterAuthorizedOperations, req.IncludeFencedBrokers, req.EndpointType = s.oneIn(2), s.oneIn(2), pick[int8](s, 1, 1, 1, 0, 2, 3)
	s.probe(req)
}

func (s *sequence) describeLogDirs() {
	req := deal[kmsg.DescribeLogDirsRequest](s)
	for _, t := range mostly(s, s.anyTopics(), nil) {
		req.Topics = append(req.Topics, kmsg.DescribeLogDirsRequestTopic{Topic: t.name, Partitions: mostly(s, s.anyPartitions(t), nil)})
	}
	s.probe(req)
}

func (s *sequence) alterLogDirs() {
	own := send[*kmsg.DescribeLogDirsResponse](s, &kmsg.DescribeLogDirsRequest{Version: 4, Topics: []kmsg.DescribeLogDirsRequestTopic{}}).Dirs[0].Dir
	req, t := deal[kmsg.AlterReplicaLogDirsRequest](s), s.anyTopics()[0]
	req.Dirs = []kmsg.AlterReplicaLogDirsRequestDir{{
		Dir: mostly(s, own, "/no/such/folder"), Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: t.name, Partitions: s.anyPartitions(t)}},
	}}
	s.probe(req)
}

func (s *sequence) electLeaders() {
	req := deal[kmsg.ElectLeadersRequest](s)
	req.ElectionType = mostly(s, pick[int8](s, 0, 1), 2)
	for _, t := range pick(s, s.anyTopics(), s.anyTopics(), nil) {
		req.Topics = append(req.Topics, kmsg.ElectLeadersRequestTopic{Topic: t.name, Partitions: s.anyPartitions(t)})
	}
	s.probe(req)
}

func (s *sequence) reassign() {
	req := deal[kmsg.AlterPartitionAssignmentsRequest](s)
	req.AllowReplicationFactorChange = s.oneIn(2)
	for _, t := range s.anyTopics() {
		moved := kmsg.AlterPartitionAssignmentsRequestTopic{Topic: t.name}
		for _, p := range s.anyPartitions(t) {
			moved.Partitions = append(moved.Partitions, kmsg.AlterPartitionAssignmentsRequestTopicPartition{Partition: p, Replicas: mostly(s, s.replicas(), nil)})
		}
		req.Topics = append(req.Topics, moved)
	}
	s.probe(req)
}

func (s *sequence) listReassignments() {
	req := deal[kmsg.ListPartitionReassignmentsRequest](s)
	for _, t := range pick(s, s.anyTopics(), nil) {
		req.Topics = append(req.Topics, kmsg.ListPartitionReassignmentsRequestTopic{Topic: t.name, Partitions: s.anyPartitions(t)})
	}
	s.probe(req)
}

func (s *sequence) unregisterBroker() {
	req := deal[kmsg.UnregisterBrokerRequest](s)
	req.BrokerID = pick[int32](s, 7, -1)
	s.probe(req)
}

// updateFeatures asks for nothing that would change a level in Kafka.
func (s *sequence) updateFeatures() {
	req := deal[kmsg.UpdateFeaturesRequest](s)
	req.ValidateOnly = s.oneIn(2)
	for _, f := range []kmsg.UpdateFeaturesRequestFeatureUpdate{
		{Feature: "group.version", MaxVersionLevel: 1}, {Feature: "transaction.version", MaxVersionLevel: 2},
	} {
		f.Feature, f.MaxVersionLevel = mostly(s, f.Feature, "no.such."+f.Feature), mostly(s, f.MaxVersionLevel, -1, 99)
		if f.UpgradeType = mostly(s, pick[int8](s, 1, 2, 3), 0, 4); s.oneIn(2) {
			req.FeatureUpdates = append(req.FeatureUpdates, f)
		}
	}
	s.probe(req)
}
