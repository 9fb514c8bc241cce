package meta

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"strings"

	"github.com/weir-mq/weir/internal/config"
)

// groupPathPrefix starts the path of a group's settings. A digest of its id, which may be any text, follows.
const groupPathPrefix = configPath + "/group-"

// Groups has the groups with settings of their own, by the path of their node. A group may have
// settings before it has a member, and keeps them when it is deleted.
type Groups map[string]Group

// A Group is the settings that one group has been given.
type Group struct {
	ID       string        `json:"id"`
	Settings config.Values `json:"settings"`
}

type groupNode struct {
	header
	Group
}

func groupPath(id string) string {
	digest := sha256.Sum256([]byte(id))
	return groupPathPrefix + hex.EncodeToString(digest[:16])
}

func isGroupPath(p string) bool { return strings.HasPrefix(p, groupPathPrefix) }

// Groups returns a map that must not be changed.
func (im *Image) Groups() Groups {
	if im.groups == nil {
		return nil
	}
	return *im.groups
}

// GroupSettings returns a group's own settings, or nil.
func (im *Image) GroupSettings(id string) config.Values { return im.Groups()[groupPath(id)].Settings }

func (d *Draft) ownGroups() Groups {
	if d.groups == d.base.groups {
		d.groups = new(overlay(d.base.Groups(), nil))
	}
	return *d.groups
}

// PutGroupSettings replaces all of a group's own settings.
func (d *Draft) PutGroupSettings(id string, settings config.Values) {
	if len(settings) == 0 {
		delete(d.ownGroups(), groupPath(id))
	} else {
		d.ownGroups()[groupPath(id)] = Group{id, settings}
	}
}

// PutGroups replaces the settings of all groups.
func (d *Draft) PutGroups(groups Groups) { d.groups = new(overlay(groups, nil)) }

func (im *Image) sameGroups(old *Image) bool {
	return im.groups == old.groups ||
		maps.EqualFunc(im.Groups(), old.Groups(), func(a, b Group) bool { return maps.Equal(a.Settings, b.Settings) })
}

func groupSteps(before, after *Image) []step {
	if after.sameGroups(before) {
		return nil
	}
	return singleSteps(diffMap(before.Groups(), after.Groups(), func(p string) string { return p }, func(g Group) document { return groupNode{current, g} }))
}

func (l *loader) readGroup(p string, node Node) error {
	groups := l.draft.ownGroups()
	return readEntry(groups, p, node, func(string) (string, error) { return p, nil }, func(p string, doc *groupNode) { groups[p] = doc.Group })
}
