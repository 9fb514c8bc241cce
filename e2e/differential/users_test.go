//go:build e2e

package differential

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha512"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// credential is for the password that all users have. Mechanism 1 is SCRAM-SHA-256, and 2 is SCRAM-SHA-512.
func (s *sequence) credential(user string, mechanism int8, iterations int32) kmsg.AlterUserSCRAMCredentialsRequestUpsertion {
	hash, salt := sha256.New, []byte("salt")
	if mechanism == 2 {
		hash = sha512.New
	}
	salted, err := pbkdf2.Key(hash, password, salt, int(iterations), hash().Size())
	check(s.t, err)
	return kmsg.AlterUserSCRAMCredentialsRequestUpsertion{Name: user, Mechanism: mechanism, Iterations: iterations, Salt: salt, SaltedPassword: salted}
}

func (s *sequence) addUser(name string, mechanism int8) {
	s.require(&kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{s.credential(name, mechanism, 4096)}})
}

// playUsers sets, lists and deletes credentials.
func playUsers(s *sequence) {
	s.run(60, s.alterUsers, s.describeUsers)
	both := s.name("both")
	s.probe(&kmsg.AlterUserSCRAMCredentialsRequest{
		Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{s.credential(both, 1, 4096), s.credential(both, 2, 4096)},
	})
}

func (s *sequence) userName() string { return mostly(s, s.name(pick(s, "a", "b", "c")), "") }

func (s *sequence) alterUsers() {
	req := deal[kmsg.AlterUserSCRAMCredentialsRequest](s)
	for _, user := range slices.Compact(some(s, 2, s.userName)) {
		switch mechanism := mostly(s, pick[int8](s, 1, 2), 0, 3); s.IntN(8) {
		case 0, 1, 2:
			req.Deletions = append(req.Deletions, kmsg.AlterUserSCRAMCredentialsRequestDeletion{Name: user, Mechanism: mechanism})
		case 3:
			req.Upsertions = append(req.Upsertions, s.credential(user, mechanism, 4096), s.credential(user, mechanism, 5000))
		default:
			req.Upsertions = append(req.Upsertions, s.credential(user, mechanism, mostly(s, pick[int32](s, 4096, 5000), 4095, 16384, 16385)))
		}
	}
	s.probe(req)
}

func (s *sequence) describeUsers() {
	req := deal[kmsg.DescribeUserSCRAMCredentialsRequest](s)
	req.Users = pick(s, nil, []kmsg.DescribeUserSCRAMCredentialsRequestUser{})
	if !s.oneIn(3) {
		req.Users = some(s, 3, func() kmsg.DescribeUserSCRAMCredentialsRequestUser {
			return kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: s.userName()}
		})
	}
	s.probe(req)
}
