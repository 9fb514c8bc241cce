package meta

import (
	"maps"
	"slices"

	"github.com/weir-mq/weir/internal/config"
)

// A Catalog is the part of an image that users have chosen. Each data folder keeps one, so that a
// restore brings back neither a setting that would delete records nor a right that was taken away.
type Catalog struct {
	Revision int64                   `json:"revision"`
	Topics   []Definition            `json:"topics"`
	Settings map[int32]config.Values `json:"settings,omitempty"`
	Groups   Groups                  `json:"groups,omitempty"`
	// Users has the revision at which each was last changed. No credential is kept in a cluster's folders.
	Users map[string]int64 `json:"users,omitempty"`
	// Rules are the ACLs and quotas. They are kept whole, since to leave a denial out would allow.
	Rules []securityRecord `json:"rules,omitempty"`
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

// Catalog returns the image's catalog, with its topics and rules in no particular order.
func (im *Image) Catalog() Catalog {
	c := Catalog{Revision: im.Revision, Topics: make([]Definition, 0, im.topics), Settings: im.Settings, Groups: im.Groups(), Users: map[string]int64{}}
	for t := range im.Topics() {
		c.Topics = append(c.Topics, Definition{t.ID, t.Name, len(t.Partitions), t.factor(), t.Settings, t.AutoReplicas})
	}
	for _, r := range im.Security().records {
		if r.Name != "" {
			c.Users[r.Name] = r.User.Changed
		} else {
			c.Rules = append(c.Rules, r)
		}
	}
	return c
}

// RestoreSecurity takes the ACLs and quotas from a newer catalog, and keeps only the users who have not
// changed since. It returns the catalog's other users, whose credentials are lost.
func (d *Draft) RestoreSecurity(newer Catalog) (lost []string) {
	for path, r := range d.Security().records {
		if changed, exists := newer.Users[r.Name]; !exists || changed != r.User.Changed {
			d.ownSecurity().replace(path, r, false)
		}
	}
	for _, r := range newer.Rules {
		if len(r.ACLs) > 0 {
			d.PutACLs(r.Pattern, r.ACLs)
		} else {
			d.PutQuotas(r.Entity, r.Quotas)
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(newer.Users)), func(name string) bool { return d.Security().Users[name].Credentials != nil })
}

// SameCatalog says whether an older image has the same catalog, but for its revision.
func (im *Image) SameCatalog(old *Image) bool {
	for was, is := range im.ChangesSince(old) {
		if was == nil || is == nil || !sameTopicNode(was, is) || was.factor() != is.factor() {
			return false
		}
	}
	return im.security == old.security && im.sameGroups(old) && maps.EqualFunc(im.Settings, old.Settings, maps.Equal)
}

func (t *Topic) factor() int { return len(t.Partitions[0].Target()) }
