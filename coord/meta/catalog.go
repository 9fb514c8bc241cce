package meta

import (
	"maps"

	"github.com/weir-mq/weir/internal/config"
)

// A Catalog is the part of an image that users have chosen. Each data folder keeps one, so that a
// restore does not bring back a setting that would delete records.
type Catalog struct {
	Revision int64                   `json:"revision"`
	Topics   []Definition            `json:"topics"`
	Settings map[int32]config.Values `json:"settings,omitempty"`
}

// A Definition is a topic without the state of its partitions.
type Definition struct {
	ID           TopicID       `json:"id"`
	Name         string        `json:"name"`
	Partitions   int           `json:"partitions"`
	Replicas     int           `json:"replicas"` // of the first partition
	Settings     config.Values `json:"settings,omitempty"`
	AutoReplicas bool          `json:"auto_replicas,omitempty"`
}

// Catalog returns the image's catalog, with its topics in no particular order.
func (im *Image) Catalog() Catalog {
	c := Catalog{im.Revision, make([]Definition, 0, im.topics), im.Settings}
	for t := range im.Topics() {
		c.Topics = append(c.Topics, Definition{t.ID, t.Name, len(t.Partitions), t.factor(), t.Settings, t.AutoReplicas})
	}
	return c
}

// SameCatalog says whether an older image has the same catalog, but for its revision.
func (im *Image) SameCatalog(old *Image) bool {
	for was, is := range im.ChangesSince(old) {
		if was == nil || is == nil || !sameTopicNode(was, is) || was.factor() != is.factor() {
			return false
		}
	}
	return maps.EqualFunc(im.Settings, old.Settings, maps.Equal)
}

func (t *Topic) factor() int { return len(t.Partitions[0].Target()) }
