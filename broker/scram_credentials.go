package broker

import (
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/internal/scram"
)

// scramMechanisms are by the protocol's numbers.
var scramMechanisms = map[int8]string{1: scram.SHA256, 2: scram.SHA512}

// describeUserSCRAMCredentials answers DescribeUserScramCredentials v0.
func (b *Broker) describeUserSCRAMCredentials(_ *request, req *kmsg.DescribeUserSCRAMCredentialsRequest) *kmsg.DescribeUserSCRAMCredentialsResponse {
	resp, users := req.ResponseKind().(*kmsg.DescribeUserSCRAMCredentialsResponse), b.image().Security().Users
	if len(req.Users) == 0 {
		for _, name := range slices.Sorted(maps.Keys(users)) {
			req.Users = append(req.Users, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: name})
		}
	}
	asked, counts := distinctBy(req.Users, func(u kmsg.DescribeUserSCRAMCredentialsRequestUser) string { return u.Name })
	for _, u := range asked {
		out := kmsg.DescribeUserSCRAMCredentialsResponseResult{User: u.Name}
		var err error
		if _, exists := users[u.Name]; counts[u.Name] > 1 {
			err = refusal.New(kerr.DuplicateResource, "the request names this user more than once")
		} else if !exists {
			err = refusal.New(kerr.ResourceNotFound, "there is no such user")
		}
		for _, number := range slices.Sorted(maps.Keys(scramMechanisms)) {
			if c, ok := users[u.Name].Credentials[scramMechanisms[number]]; ok && err == nil {
				out.CredentialInfos = append(out.CredentialInfos, kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo{Mechanism: number, Iterations: int32(c.Iterations)})
			}
		}
		out.ErrorCode, out.ErrorMessage = errorCode(err), errorMessage(err)
		resp.Results = append(resp.Results, out)
	}
	return resp
}

// alterUserSCRAMCredentials answers AlterUserScramCredentials v0, once every live broker has the change.
//
// Unlike Kafka under KRaft, it takes a change to each of a user's mechanisms in one request.
func (b *Broker) alterUserSCRAMCredentials(r *request, req *kmsg.AlterUserSCRAMCredentialsRequest) *kmsg.AlterUserSCRAMCredentialsResponse {
	users, changes := userChanges(req)
	return userResults(req, users, r.updateEach(len(users), false, func(d *meta.Draft, i int) error {
		c := changes[users[i]]
		if err := cmp.Or(controller.CheckUserName(users[i]), c.err); err != nil {
			return err
		}
		return controller.AlterUser(d, users[i], c.remove, c.set)
	}))
}

// A userChange is all that a request does to one user.
type userChange struct {
	remove []string
	set    scram.Credentials
	err    error
}

func userChanges(req *kmsg.AlterUserSCRAMCredentialsRequest) (users []string, changes map[string]*userChange) {
	changes = map[string]*userChange{}
	begin := func(user string, number int8) (*userChange, string) {
		if changes[user] == nil {
			users, changes[user] = append(users, user), &userChange{set: scram.Credentials{}}
		}
		c, mechanism := changes[user], scramMechanisms[number]
		if _, set := c.set[mechanism]; mechanism == "" {
			c.err = refusal.New(kerr.UnsupportedSaslMechanism, "there is no SCRAM mechanism %d", number)
		} else if set || slices.Contains(c.remove, mechanism) {
			c.err = refusal.New(kerr.DuplicateResource, "the request changes this credential more than once")
		}
		return c, mechanism
	}
	for _, d := range req.Deletions {
		if c, mechanism := begin(d.Name, d.Mechanism); c.err == nil {
			c.remove = append(c.remove, mechanism)
		}
	}
	for _, u := range req.Upsertions {
		if c, mechanism := begin(u.Name, u.Mechanism); c.err == nil {
			var err error
			if c.set[mechanism], err = scram.FromSalted(mechanism, slices.Clone(u.Salt), int(u.Iterations), u.SaltedPassword); err != nil {
				c.err = refusal.New(kerr.UnacceptableCredential, "%v", err)
			}
		}
	}
	return users, changes
}

func userResults(req *kmsg.AlterUserSCRAMCredentialsRequest, users []string, errs []error) *kmsg.AlterUserSCRAMCredentialsResponse {
	resp := req.ResponseKind().(*kmsg.AlterUserSCRAMCredentialsResponse)
	for i, err := range errs {
		resp.Results = append(resp.Results, kmsg.AlterUserSCRAMCredentialsResponseResult{User: users[i], ErrorCode: errorCode(err), ErrorMessage: errorMessage(err)})
	}
	return resp
}
