package broker

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/acl"
	"github.com/weir-mq/weir/replication"
)

// alterReplicaLogDirs answers AlterReplicaLogDirs v0-2.
//
// A broker has one folder, so no replica ever moves. But the plan that kafka-reassign-partitions.sh prints
// for a rollback names that folder, and the tool fails unless it may ask for it.
func (b *Broker) alterReplicaLogDirs(_ *request, req *kmsg.AlterReplicaLogDirsRequest) *kmsg.AlterReplicaLogDirsResponse {
	return answerLogDirMoves(req, func(dir, topic string, index int32) error {
		if dir != b.store.Dir() {
			return kerr.LogDirNotFound
		}
		_, err := b.topicNamed(topic).partition(index)
		if errors.Is(err, replication.ErrNotLeader) {
			return kerr.ReplicaNotAvailable // the tool asks again once its reassignment has made the replica
		}
		return err
	})
}

func (a *access) alterReplicaLogDirs(req *kmsg.AlterReplicaLogDirsRequest) ruling {
	if err := a.needOnCluster(acl.Alter); err != nil {
		return ruling{refusal: answerLogDirMoves(req, func(string, string, int32) error { return err })}
	}
	return ruling{}
}

func answerLogDirMoves(req *kmsg.AlterReplicaLogDirsRequest, outcome func(dir, topic string, index int32) error) *kmsg.AlterReplicaLogDirsResponse {
	resp := req.ResponseKind().(*kmsg.AlterReplicaLogDirsResponse)
	for _, dir := range req.Dirs {
		for _, t := range dir.Topics {
			out := kmsg.AlterReplicaLogDirsResponseTopic{Topic: t.Topic}
			for _, index := range t.Partitions {
				out.Partitions = append(out.Partitions, kmsg.AlterReplicaLogDirsResponseTopicPartition{Partition: index, ErrorCode: errorCode(outcome(dir.Dir, t.Topic, index))})
			}
			resp.Topics = append(resp.Topics, out)
		}
	}
	return resp
}
