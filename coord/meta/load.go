package meta

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// ErrReplaced means that a store has been rolled back or restored since an image was read from it.
var ErrReplaced = errors.New("the metadata has been replaced")

// Load returns the newest image in a store. Given an earlier image of that store as known (or nil), it
// reads only what has changed since, as far as the store still says what that is. It returns
// ErrReplaced if the store's content does not follow from known.
func Load(ctx context.Context, store Reader, known *Image) (*Image, error) {
	im, _, err := load(ctx, store, known)
	return im, err
}

func load(ctx context.Context, store Reader, known *Image) (*Image, revisionNode, error) {
	if known == nil {
		known = &Image{}
	}
	before, err := readRevision(ctx, store)
	if err != nil || before.Revision == known.Revision {
		return known, before, err
	}
	if before.Revision < known.Revision {
		return nil, before, fmt.Errorf("%w: it has gone back from revision %d to %d", ErrReplaced, known.Revision, before.Revision)
	}
	// A pass that overlaps a write may mix two revisions. The next pass reads that write's paths again.
	for {
		im, passErr := loadPass(ctx, store, known, before)
		after, err := readRevision(ctx, store)
		switch {
		case err != nil:
			return nil, after, err
		case after.Revision == before.Revision:
			return im, after, passErr
		case passErr == nil:
			known = im
		}
		before = after
	}
}

func loadPass(ctx context.Context, store Reader, known *Image, target revisionNode) (*Image, error) {
	l := loader{draft: known.Draft(), stale: map[string]bool{}, pages: map[string][]Partition{}}
	paths, ok := target.changedSince(known.Revision)
	if !ok {
		var err error
		if paths, err = allPaths(ctx, store, known); err != nil {
			return nil, err
		}
	}
	records := map[string]bool{}
	for _, p := range paths {
		l.stale[p] = true
		if strings.HasPrefix(path.Dir(p), topicsPath+"/") {
			p = path.Dir(p) // a page is read through its topic
		}
		records[p] = true
	}
	if err := readEach(ctx, store, slices.Sorted(maps.Keys(records)), l.readRecord); err != nil {
		return nil, err
	}
	if err := readEach(ctx, store, slices.Sorted(maps.Keys(l.pages)), l.readPage); err != nil {
		return nil, err
	}
	if known.Revision != 0 && l.draft.Restore.Revision != known.Restore.Revision {
		return nil, fmt.Errorf("%w: it has been restored", ErrReplaced)
	}
	for _, t := range l.topics {
		if old := known.TopicByID(t.ID); old != nil && sameTopic(old, t) {
			t = old
		}
		l.draft.PutTopic(t)
	}
	return target.stamp(l.draft), nil
}

// allPaths returns the path of every record in the store, and of every node behind known.
func allPaths(ctx context.Context, store Reader, known *Image) ([]string, error) {
	paths := append(known.Security().paths(), clusterPath, producerIDsPath, restorePath, securityPath)
	for _, folder := range []string{brokersPath, topicsPath, removalsPath, configPath, settingsPath, securityPath} {
		children, err := childPaths(ctx, store, folder)
		if err != nil && (folder != securityPath || !errors.Is(err, ErrNoNode)) {
			return nil, err
		}
		paths = append(paths, children...)
	}
	paths = slices.AppendSeq(paths, maps.Keys(known.Groups()))
	for id := range known.Brokers {
		paths = append(paths, brokerPath(id))
	}
	for id := range known.Removals {
		paths = append(paths, removalPath(id))
	}
	for id := range known.Settings {
		paths = append(paths, brokerSettingsPath(id))
	}
	for t := range known.Topics() {
		for page := range pageCount(len(t.Partitions)) {
			paths = append(paths, pagePath(t.ID, page))
		}
	}
	return paths, nil
}

func childPaths(ctx context.Context, store Reader, folder string) ([]string, error) {
	paths, err := store.Children(ctx, folder)
	for i, name := range paths {
		paths[i] = folder + "/" + name
	}
	return paths, err
}

func readEach(ctx context.Context, store Reader, paths []string, read func(string, Node) error) error {
	nodes, err := store.Read(ctx, paths...)
	for i := 0; err == nil && i < len(paths); i++ {
		err = read(paths[i], nodes[i])
	}
	return err
}

// A loader brings a draft up to date in two rounds of reads: records, then the pages of topics.
type loader struct {
	draft  *Draft
	stale  map[string]bool        // the paths whose content in draft cannot be trusted
	topics []*Topic               // to go into draft once their pages are read
	pages  map[string][]Partition // the part of a topic in topics that each page is to fill
}

func (l *loader) readRecord(p string, node Node) error {
	d := l.draft
	switch {
	case p == clusterPath:
		var doc clusterNode
		err := decode(p, node, &doc)
		d.ClusterID = doc.ID
		return err
	case p == producerIDsPath:
		var doc producerIDsNode
		err := decode(p, node, &doc)
		d.NextProducerID = doc.Next
		return err
	case p == restorePath && node.Exists:
		var doc restoreNode
		err := decode(p, node, &doc)
		d.Restore = doc.Restore
		return err
	case isSecurityPath(p):
		return l.readSecurity(p, node)
	case isGroupPath(p):
		return l.readGroup(p, node)
	case path.Dir(p) == brokersPath:
		return readEntry(d.Brokers, p, node, parseBrokerID, func(id int32, doc *brokerNode) {
			doc.ID, d.Brokers[id] = id, &doc.Broker
		})
	case path.Dir(p) == removalsPath:
		return readEntry(d.Removals, p, node, parseTopicID, func(id TopicID, doc *removalNode) {
			doc.ID, d.Removals[id] = id, &doc.Removal
		})
	case path.Dir(p) == settingsPath:
		return readEntry(d.Settings, p, node, parseBrokerID, func(id int32, doc *settingsNode) {
			d.Settings[id] = doc.Settings
		})
	case path.Dir(p) == topicsPath:
		return l.readTopic(p, node)
	}
	return nil // a kind of node that a later release added, and that this one does without
}

// readEntry hands a node to put, or deletes its entry from m if the node is gone.
func readEntry[K comparable, V any, D document](
	m map[K]V, p string, node Node, parse func(string) (K, error), put func(K, *D),
) error {
	key, err := parse(path.Base(p))
	if err != nil {
		return err
	}
	delete(m, key)
	if !node.Exists {
		return nil
	}
	doc := new(D)
	if err := decode(p, node, any(doc).(document)); err != nil {
		return err
	}
	put(key, doc)
	return nil
}

func (l *loader) readTopic(p string, node Node) error {
	id, err := parseTopicID(path.Base(p))
	if err != nil {
		return err
	}
	var doc topicNode
	if node.Exists {
		if err := decode(p, node, &doc); err != nil {
			return err
		}
	}
	if doc.Partitions <= 0 {
		l.draft.DropTopic(id)
		return nil
	}
	t := &Topic{ID: id, Name: doc.Name, Settings: doc.Settings, AutoReplicas: doc.AutoReplicas, Partitions: make([]Partition, doc.Partitions)}
	l.topics = append(l.topics, t)
	old := partitionsOf(l.draft.TopicByID(id))
	copy(t.Partitions, old)
	for page := range pageCount(doc.Partitions) {
		p, want := pagePath(id, page), pageOf(t.Partitions, page)
		if l.stale[p] || len(pageOf(old, page)) < len(want) {
			l.pages[p] = want
		}
	}
	return nil
}

func (l *loader) readPage(p string, node Node) error {
	var doc pageNode
	if err := decode(p, node, &doc); err != nil {
		return err
	}
	// A longer page is from a growth that is not finished.
	if want := l.pages[p]; copy(want, doc.Partitions) < len(want) {
		return fmt.Errorf("metadata node %s is damaged: it has %d of %d partitions", p, len(doc.Partitions), len(want))
	}
	return nil
}
