package engine

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	mathrand "math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/weir-mq/weir/engine/disk"
)

const (
	identityFile = "weir.json"
	// formatVersion covers everything that the engine stores.
	formatVersion = 1
)

// AnyBroker is the broker id of Options that opens the folder of whichever broker, but makes none.
const AnyBroker = -1

// Identity says whose a data folder is.
type Identity struct {
	Format   int   `json:"format"`
	BrokerID int32 `json:"broker_id"`
	// FolderID tells this folder from an empty one that takes its place.
	FolderID string `json:"folder_id"`
	// ClusterID is empty until the broker has first joined a cluster.
	ClusterID string `json:"cluster_id"`
	// Shared says that the cluster's metadata is not in this folder.
	Shared bool `json:"shared_metadata,omitempty"`
	runHistory
	Seen Seen `json:"seen,omitzero"`
}

// Identity returns whose the data folder is.
func (s *Store) Identity() Identity {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.identity
}

// Bind ties a new data folder to a cluster, and refuses any other from then on.
func (s *Store) Bind(clusterID string, shared bool) error {
	switch id := s.Identity(); {
	case id.ClusterID != "" && id.ClusterID != clusterID:
		return fmt.Errorf("data folder %s belongs to cluster %s, not %s: use that cluster's metadata, or another --data-dir",
			s.dir, id.ClusterID, clusterID)
	case id.ClusterID == clusterID && id.Shared == shared:
		return nil
	}
	return s.changeIdentity(func(id *Identity) { id.ClusterID, id.Shared = clusterID, shared })
}

func (s *Store) changeIdentity(change func(*Identity)) error {
	s.identityMu.Lock()
	defer s.identityMu.Unlock()
	id := s.Identity()
	change(&id)
	return s.writeIdentity(id)
}

func (s *Store) writeIdentity(id Identity) error {
	data, err := json.MarshalIndent(id, "", "  ")
	if err == nil {
		err = s.replaceFile(identityFile, append(data, '\n'))
	}
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.identity = id
	}
	return err
}

// claim locks the data folder and makes sure that it is this broker's, setting it up if it
// is new. It changes nothing in a folder that it refuses.
func (s *Store) claim(brokerID int32) (err error) {
	if err := s.fs.MkdirAll(s.dir); err != nil {
		return s.unwritable(err)
	}
	if s.lock, err = s.fs.Lock(s.dir); errors.Is(err, disk.ErrLocked) {
		return fmt.Errorf("data folder %s is in use by another broker: stop that one, or choose another --data-dir", s.dir)
	} else if err != nil {
		return s.unwritable(err)
	}
	if s.volume, err = s.fs.OpenVolume(s.dir); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return s.unwritable(err)
	}
	names, err := s.fs.List(s.dir)
	switch {
	case err != nil:
		return s.unwritable(err)
	case slices.Contains(names, identityFile):
		return s.readIdentity(brokerID)
	case brokerID == AnyBroker:
		return s.notADataFolder()
	case slices.Contains(names, "meta.properties"):
		return fmt.Errorf("data folder %s belongs to Apache Kafka: choose another --data-dir", s.dir)
	case slices.ContainsFunc(names, s.holdsSegments):
		return fmt.Errorf("data folder %s holds partitions but no %s: restore that file, or choose another --data-dir", s.dir, identityFile)
	}

	// Any of the folders above may be new as well. One that is not ours to sync is not.
	for dir := s.dir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		err := s.fs.SyncDir(filepath.Dir(dir))
		if err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EINVAL) && !errors.Is(err, syscall.EROFS) {
			return s.unwritable(err)
		}
	}
	// The identity comes last, so a folder that has one is wholly set up.
	err = s.writeCheckpoint(&checkpoint{Generation: 1, Salt: mathrand.Uint32(), Clean: true})
	if err == nil {
		err = s.writeIdentity(Identity{Format: formatVersion, BrokerID: brokerID, FolderID: rand.Text()})
	}
	return s.unwritable(err)
}

func (s *Store) notADataFolder() error {
	return fmt.Errorf("%s is not a data folder: it has no %s", s.dir, identityFile)
}

func (s *Store) unwritable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write to data folder %s (%w): check its permissions and free space, or choose another --data-dir", s.dir, err)
}

func (s *Store) readIdentity(brokerID int32) error {
	path := filepath.Join(s.dir, identityFile)
	data, err := disk.ReadFile(s.fs, path)
	if err != nil {
		return s.unwritable(err)
	}
	// A newer format may not fit the type, but Unmarshal still fills in the fields that do.
	if err := json.Unmarshal(data, &s.identity); err != nil && s.identity.Format <= formatVersion {
		return &DamageError{path, 0, err}
	}
	switch id := s.identity; {
	case id.Format != formatVersion:
		return fmt.Errorf("data folder %s has format %d, and this build reads format %d: run the release that wrote it, or a newer one",
			s.dir, id.Format, formatVersion)
	case id.BrokerID != brokerID && brokerID != AnyBroker:
		return fmt.Errorf("data folder %s belongs to broker %d, not %d: pass --broker-id %[2]d, or choose another --data-dir",
			s.dir, id.BrokerID, brokerID)
	}
	return nil
}

// holdsSegments says whether a name in the data folder is a partition's folder with data.
func (s *Store) holdsSegments(name string) bool {
	if _, _, ok := parseFolderName(name); !ok {
		return false
	}
	files, _ := s.fs.List(filepath.Join(s.dir, name)) // what cannot be listed holds none
	return slices.ContainsFunc(files, func(file string) bool {
		_, _, ok := parseSegmentName(file)
		return ok
	})
}

func parseFolderName(name string) (topic string, partition int32, ok bool) {
	dash := strings.LastIndexByte(name, '-')
	number, err := strconv.ParseInt(name[dash+1:], 10, 32)
	if dash <= 0 || err != nil {
		return "", 0, false
	}
	return name[:dash], int32(number), strconv.FormatInt(number, 10) == name[dash+1:]
}
