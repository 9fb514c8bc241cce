package engine

import (
	"path/filepath"

	"github.com/weir-mq/weir/internal/config"
)

const catalogFile = "catalog"

// Seen is what a folder remembers of its cluster's metadata. With it a broker learns at a start that
// either has gone back, and a restore learns what has happened since its backup.
type Seen struct {
	Revision int64   `json:"revision"`
	Brokers  []int32 `json:"brokers,omitempty"`
	// Strays are the stored topics that the metadata did not have.
	Strays []TopicID `json:"strays,omitempty"`
	// Stamp is a count that the metadata store has too, or is one behind on.
	Stamp int64 `json:"stamp,omitempty"`
}

// Remember durably replaces what the folder has seen.
func (s *Store) Remember(seen Seen) error {
	return s.changeIdentity(func(id *Identity) { id.Seen = seen })
}

// SaveCatalog durably replaces the folder's copy of the topics' definitions and the ACLs, which the store does not read.
func (s *Store) SaveCatalog(data []byte) error {
	return s.replaceFile(catalogFile, sealed(data))
}

// Catalog returns what SaveCatalog was last given.
func (s *Store) Catalog() ([]byte, error) {
	return readSealed(s.fs, filepath.Join(s.dir, catalogFile))
}

// Progress returns a number that changes when records become durable under fsync=always. What other
// topics may lack after an unclean stop is among the Losses anyway.
func (s *Store) Progress() (sum int64) {
	for _, l := range s.Logs() {
		l.mu.Lock()
		if l.settings != nil && l.settings.Fsync == config.FsyncAlways {
			sum += l.durable
		}
		l.mu.Unlock()
	}
	return sum
}
