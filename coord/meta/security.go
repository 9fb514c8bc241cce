package meta

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"path"
	"slices"

	"github.com/weir-mq/weir/internal/acl"
	"github.com/weir-mq/weir/internal/quota"
	"github.com/weir-mq/weir/internal/scram"
)

// securityPath holds the secret, and has a child for each user, each pattern of ACLs and each
// entity with quotas. It is made when first needed.
const securityPath = "/security"

// Security is who may use the cluster, and how. It keeps its pointer from image to image until it changes.
type Security struct {
	// Secret is what brokers prove themselves to each other with.
	Secret string
	Users  map[string]User
	ACLs   acl.Table
	Quotas quota.Table

	records map[string]securityRecord // by path
}

// A User has at least one credential.
type User struct {
	Credentials scram.Credentials `json:"scram"`
	Super       bool              `json:"super,omitempty"` // no ACL restricts it
	// Created and Changed are revisions, which PutUser sets. The first tells a user from an earlier one of its name.
	Created int64 `json:"created"`
	Changed int64 `json:"changed"`
}

type (
	securityNode struct {
		header
		Secret string `json:"secret"`
	}
	// A securityRecord has the fields of one of the three kinds.
	securityRecord struct {
		header
		Name    string                `json:"name,omitempty"`
		User    User                  `json:"user,omitzero"`
		Pattern acl.Pattern           `json:"pattern,omitzero"`
		ACLs    []acl.Entry           `json:"acls,omitempty"`
		Entity  quota.Entity          `json:"entity,omitzero"`
		Quotas  map[quota.Key]float64 `json:"quotas,omitempty"`
	}
)

var noSecurity = new(Security)

// Security is never nil.
func (im *Image) Security() *Security {
	if im.security == nil {
		return noSecurity
	}
	return im.security
}

// ownSecurity returns a Security that may be written to.
func (d *Draft) ownSecurity() *Security {
	if old := d.base.Security(); d.security == d.base.security {
		d.security = &Security{old.Secret, overlay(old.Users, nil), overlay(old.ACLs, nil), overlay(old.Quotas, nil), overlay(old.records, nil)}
	}
	return d.security
}

// EnsureSecret gives the cluster a secret if it has none.
func (d *Draft) EnsureSecret() {
	if d.Security().Secret == "" {
		d.ownSecurity().Secret = rand.Text()
	}
}

// PutUser replaces a user. One with no credential is removed, and an administrator who takes an ordinary user's name is a new user.
func (d *Draft) PutUser(name string, u User) {
	u.Created, u.Changed = d.Revision+1, d.Revision+1
	if old, exists := d.Security().Users[name]; exists && old.Super == u.Super {
		u.Created = old.Created
	}
	d.putSecurity("user-", name, securityRecord{Name: name, User: u}, len(u.Credentials) > 0)
}

// PutACLs replaces all the entries of a pattern.
func (d *Draft) PutACLs(p acl.Pattern, entries []acl.Entry) {
	d.putSecurity("acls-", p, securityRecord{Pattern: p, ACLs: entries}, len(entries) > 0)
}

// PutQuotas replaces all the rates of an entity.
func (d *Draft) PutQuotas(e quota.Entity, rates map[quota.Key]float64) {
	d.putSecurity("quotas-", e, securityRecord{Entity: e, Quotas: rates}, len(rates) > 0)
}

// putSecurity names a record's node by a digest of its key, which may be any text.
func (d *Draft) putSecurity(kind string, key any, r securityRecord, exists bool) {
	encoded, _ := json.Marshal(key) // it holds only strings
	digest := sha256.Sum256(encoded)
	r.header = current
	d.EnsureSecret()
	d.ownSecurity().replace(securityPath+"/"+kind+hex.EncodeToString(digest[:16]), r, exists)
}

func (s *Security) replace(path string, r securityRecord, exists bool) {
	if old, ok := s.records[path]; ok {
		delete(s.records, path)
		delete(s.Users, old.Name) // the keys of the other two kinds are zero, which no entry has
		delete(s.ACLs, old.Pattern)
		delete(s.Quotas, old.Entity)
	}
	if !exists {
		return
	}
	switch s.records[path] = r; {
	case r.Name != "":
		s.Users[r.Name] = r.User
	case len(r.ACLs) > 0:
		s.ACLs[r.Pattern] = r.ACLs
	case len(r.Quotas) > 0:
		s.Quotas[r.Entity] = r.Quotas
	}
}

// Count is how many users, patterns and entities there are.
func (s *Security) Count() int { return len(s.records) }

func (s *Security) paths() []string { return slices.Collect(maps.Keys(s.records)) }

func securitySteps(before, after *Security) (steps []step) {
	if before == after {
		return nil
	}
	if before.Secret != after.Secret {
		steps = []step{{ops: []Op{putOp(securityPath, before.Secret != "", securityNode{current, after.Secret})}}}
	}
	same := func(p string) string { return p }
	return append(steps, singleSteps(diffMap(before.records, after.records, same, func(r securityRecord) document { return r }))...)
}

func isSecurityPath(p string) bool { return p == securityPath || path.Dir(p) == securityPath }

func (l *loader) readSecurity(p string, node Node) (err error) {
	if p == securityPath {
		var doc securityNode
		if node.Exists {
			err = decode(p, node, &doc)
		}
		if doc.Secret != l.draft.Security().Secret {
			l.draft.ownSecurity().Secret = doc.Secret
		}
		return err
	}
	var doc securityRecord
	if node.Exists {
		err = decode(p, node, &doc)
	}
	l.draft.ownSecurity().replace(p, doc, node.Exists)
	return err
}
