package meta

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/weir-mq/weir/internal/config"
)

// RevisionPath is the node that every change rewrites, and so the only one that a reader must watch.
const RevisionPath = "/revision"

const (
	clusterPath     = "/cluster"
	producerIDsPath = "/producer_ids"
	controllerPath  = "/controller"
	brokersPath     = "/brokers/state"
	topicsPath      = "/topics"
	removalsPath    = "/removals"
	configPath      = "/config"
	settingsPath    = "/config/brokers"

	allBrokersName = "default"

	formatVersion     = 1
	partitionsPerPage = 500
)

// folderPaths are the nodes that only have children, parents first.
var folderPaths = []string{"/brokers", PresencePath, brokersPath, topicsPath, removalsPath, configPath, settingsPath}

// ErrNewerFormat means that a later release has written to the store.
var ErrNewerFormat = errors.New("written by a newer release of Weir, which is needed to read it")

// header starts every node.
type header struct {
	Format int `json:"format"`
}

var current = header{formatVersion}

func (h header) format() int { return h.Format }

type (
	clusterNode struct {
		header
		ID string `json:"id"`
	}
	// A controllerNode is for operators. Brokers go by the revision.
	controllerNode struct {
		header
		BrokerID int32 `json:"broker_id"`
		Epoch    int64 `json:"epoch"`
	}
	producerIDsNode struct {
		header
		Next int64 `json:"next"`
	}
	brokerNode struct {
		header
		Broker
	}
	removalNode struct {
		header
		Removal
	}
	settingsNode struct {
		header
		Settings config.Values `json:"settings"`
	}
	// A topicNode decides how much of its pages counts. With no partitions there is no topic.
	topicNode struct {
		header
		Name         string        `json:"name"`
		Partitions   int           `json:"partitions"`
		Settings     config.Values `json:"settings,omitempty"`
		AutoReplicas bool          `json:"auto_replicas,omitempty"`
	}
	pageNode struct {
		header
		Partitions []Partition `json:"partitions"`
	}
)

func topicPath(id TopicID) string          { return topicsPath + "/" + FormatID(id) }
func pagePath(id TopicID, page int) string { return topicPath(id) + "/" + strconv.Itoa(page) }
func removalPath(id TopicID) string        { return removalsPath + "/" + FormatID(id) }
func brokerPath(id int32) string           { return brokersPath + "/" + strconv.Itoa(int(id)) }

func brokerSettingsPath(id int32) string {
	if id == AllBrokers {
		return settingsPath + "/" + allBrokersName
	}
	return settingsPath + "/" + strconv.Itoa(int(id))
}

func parseTopicID(name string) (TopicID, error) {
	id, err := base64.RawURLEncoding.DecodeString(name)
	if err != nil || len(id) != len(TopicID{}) {
		return TopicID{}, fmt.Errorf("metadata node name %q is not a topic id", name)
	}
	return TopicID(id), nil
}

func parseBrokerID(name string) (int32, error) {
	if name == allBrokersName {
		return AllBrokers, nil
	}
	id, err := strconv.ParseInt(name, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("metadata node name %q is not a broker id", name)
	}
	return int32(id), nil
}

func pageCount(partitions int) int { return (partitions + partitionsPerPage - 1) / partitionsPerPage }

// pageOf returns the partitions that belong on a page, which may be none.
func pageOf(partitions []Partition, page int) []Partition {
	n := len(partitions)
	return partitions[min(page*partitionsPerPage, n):min((page+1)*partitionsPerPage, n)]
}

// A document is one of the node types.
type document interface{ format() int }

func encode(doc document) []byte {
	data, err := json.Marshal(doc)
	if err != nil {
		panic(err) // the node types hold nothing that JSON lacks
	}
	return data
}

func decode(path string, node Node, doc document) error {
	// A newer format may not fit the type, but Unmarshal still fills in the fields that do.
	err := json.Unmarshal(node.Data, doc)
	switch {
	case !node.Exists:
		return fmt.Errorf("metadata node %s is missing", path)
	case doc.format() > formatVersion:
		return fmt.Errorf("metadata node %s has format %d: %w", path, doc.format(), ErrNewerFormat)
	case err != nil:
		return fmt.Errorf("metadata node %s is damaged: %w", path, err)
	case doc.format() < 1:
		return fmt.Errorf("metadata node %s has no format version, so Weir did not write it", path)
	}
	return nil
}

// putOp creates or overwrites a node. The check on RevisionPath stands in for one on its own version.
func putOp(path string, exists bool, doc document) Op {
	if exists {
		return Op{Kind: OpSet, Path: path, Data: encode(doc), Version: AnyVersion}
	}
	return Op{Kind: OpCreate, Path: path, Data: encode(doc)}
}

func deleteOp(path string) Op { return Op{Kind: OpDelete, Path: path, Version: AnyVersion} }
