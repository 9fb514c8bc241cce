package controller

import (
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/acl"
	"github.com/weir-mq/weir/internal/quota"
	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/internal/scram"
)

const (
	// maxSecurityRecords bounds the users, the patterns with ACLs and the entities with quotas, together.
	maxSecurityRecords = 100_000
	maxACLsPerPattern  = 4000
)

func checkRoom(d *meta.Draft, adds bool) error {
	if adds && d.Security().Count() >= maxSecurityRecords {
		return refusal.New(kerr.PolicyViolation, "a cluster may have %d users, resources with ACLs and entities with quotas in all", maxSecurityRecords)
	}
	return nil
}

// CheckUserName refuses a name that could not be typed, or that would stand for other principals.
func CheckUserName(name string) error {
	if principal := acl.UserPrefix + name; name == "" || len(name) > scram.MaxNameBytes || !utf8.ValidString(name) ||
		strings.ContainsFunc(name, unicode.IsControl) || principal == acl.Anyone || principal == acl.Anonymous {
		return refusal.New(kerr.UnacceptableCredential, "a user's name is from 1 to %d bytes of text, and neither * nor ANONYMOUS", scram.MaxNameBytes)
	}
	return nil
}

// AlterUser removes some of a user's credentials and sets others, or does neither.
func AlterUser(d *meta.Draft, name string, remove []string, set scram.Credentials) error {
	u, exists := d.Security().Users[name]
	if err := checkRoom(d, !exists); err != nil {
		return err
	}
	credentials := scram.Credentials{}
	maps.Copy(credentials, u.Credentials)
	for _, mechanism := range remove {
		if _, ok := credentials[mechanism]; !ok {
			return refusal.New(kerr.ResourceNotFound, "the user has no credential for %s", mechanism)
		}
		delete(credentials, mechanism)
	}
	maps.Copy(credentials, set)
	d.PutUser(name, meta.User{Credentials: credentials, Super: u.Super})
	return nil
}

// EnsureSuperuser makes an administrator. One that exists keeps its password, but an ordinary user of that name does not.
func EnsureSuperuser(d *meta.Draft, name string, credentials scram.Credentials) error {
	err := CheckUserName(name)
	if err == nil && !d.Security().Users[name].Super {
		d.PutUser(name, meta.User{Credentials: credentials, Super: true})
	}
	return err
}

// AddACL adds an entry, unless it is there.
func AddACL(d *meta.Draft, p acl.Pattern, e acl.Entry) error {
	if err := acl.Check(p, e); err != nil {
		return refusal.New(kerr.InvalidRequest, "%v", err)
	}
	entries := d.Security().ACLs[p]
	switch err := checkRoom(d, len(entries) == 0); {
	case err != nil || slices.Contains(entries, e):
		return err
	case len(entries) >= maxACLsPerPattern:
		return refusal.New(kerr.PolicyViolation, "a resource may have %d ACLs", maxACLsPerPattern)
	}
	d.PutACLs(p, append(slices.Clip(entries), e))
	return nil
}

// RemoveACLs removes the entries of a table.
func RemoveACLs(d *meta.Draft, doomed acl.Table) {
	for p, entries := range doomed {
		d.PutACLs(p, slices.DeleteFunc(slices.Clone(d.Security().ACLs[p]), func(e acl.Entry) bool { return slices.Contains(entries, e) }))
	}
}

// AlterQuotas sets an entity's rates, and removes those that are nil.
func AlterQuotas(d *meta.Draft, e quota.Entity, changes map[quota.Key]*float64) error {
	rates := map[quota.Key]float64{}
	maps.Copy(rates, d.Security().Quotas[e])
	if err := checkRoom(d, len(rates) == 0); err != nil {
		return err
	}
	for key, rate := range changes {
		switch {
		case key != quota.Produce && key != quota.Consume:
			return refusal.New(kerr.InvalidRequest, "there is no quota %.100q: use %s or %s", key, quota.Produce, quota.Consume)
		case rate == nil:
			delete(rates, key)
		case *rate < 1 || *rate > math.MaxInt64 || *rate != math.Trunc(*rate):
			return refusal.New(kerr.InvalidRequest, "%s must be a whole number of bytes from 1", key)
		default:
			rates[key] = *rate
		}
	}
	d.PutQuotas(e, rates)
	return nil
}
