package broker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestCredentialsAreChangedAndDeleted(t *testing.T) {
	b, alice, mine, _ := withAlice(t, "Write Topic mine")
	type credential = kmsg.AlterUserSCRAMCredentialsRequestUpsertion
	good := credentialsOf(t, "bob", password)
	for _, c := range []struct {
		spoil func(*credential)
		want  *kerr.Error
	}{
		{func(c *credential) { c.Iterations = 4095 }, kerr.UnacceptableCredential},
		{func(c *credential) { c.Iterations = 16385 }, kerr.UnacceptableCredential},
		{func(c *credential) { c.SaltedPassword = nil }, kerr.UnacceptableCredential},
		{func(c *credential) { c.Mechanism = 3 }, kerr.UnsupportedSaslMechanism},
		{func(c *credential) { *c = good[0] }, kerr.DuplicateResource},
	} {
		req := &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []credential{good[0], good[1]}}
		c.spoil(&req.Upsertions[1])
		wantEqual(t, "a bad credential", outcomesOf(call[kmsg.Response](b.admin, req)), c.want.Message)
	}
	for _, good[0].Name = range []string{"", "*", "ANONYMOUS", "a\nb"} {
		wantEqual(t, good[0].Name, outcomesOf(call[kmsg.Response](b.admin, &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: good[:1]})), "UNACCEPTABLE_CREDENTIAL")
	}
	wantEqual(t, "users", fmt.Sprint(b.admin.users()), "[alice:1:2]")

	b.admin.wantDone(deletionOfUser("alice", 1))
	wantEqual(t, "a second deletion", outcomesOf(call[kmsg.Response](b.admin, deletionOfUser("alice", 2, 1))), "RESOURCE_NOT_FOUND")
	wantEqual(t, "users", fmt.Sprint(b.admin.users()), "[alice:2]")
	alice.wantDone(mine.produceOf(batchOf("a")))
	b.admin.wantDone(deletionOfUser("alice", 2))
	alice.wantTurnedAway(mine.produceOf(batchOf("b")))
	mine.wantFetched(mine.fetchOf(0), "0:[a]")
}

func TestFirstAdministrator(t *testing.T) {
	settings := []string{"log.dirs=" + t.TempDir(), "super.users=", "superuser=root:" + password + " at first"}
	b := startSecured(t, settings...)
	root := b.dial(onSASLSSL)
	_, err := root.logIn(mechanismsOf("root", password+" at first")[1], 1)
	must(t, err)
	all := descriptionOf(4, ofBroker, "1")
	all.IncludeSynonyms = true
	described := call[*kmsg.DescribeConfigsResponse](root, all)
	wantEqual(t, "DescribeConfigs has the password", strings.Contains(string(described.AppendTo(nil)), password), false)
	secret := call[*kmsg.DescribeConfigsResponse](root, descriptionOf(4, ofBroker, "1", "superuser")).Resources[0].Configs[0]
	wantEqual(t, "the setting is sensitive and null", secret.IsSensitive && secret.Value == nil, true)

	root.putUser("root")
	must(t, b.Close())
	createTopic(startSecured(t, settings...).as("root"), "under-the-new-password", 1)
}

func TestIdleConnectionDoesNotPassToANewUserOfItsName(t *testing.T) {
	c := startCluster(t, 1, newAuthority(t).settings()...)
	admin, connect := c.dial(1), func() *client { return dialAddr(t, c.running[1].Addrs()[onSASL]).as("alice") }
	admin.putUser("alice")
	served, idle := connect(), connect()
	admin.putUser("alice") // a new password leaves it the same user
	served.wantDone(metadataFor(13))

	admin.wantDone(deletionOfUser("alice", 1, 2))
	admin.putUser("alice")
	idle.wantTurnedAway(metadataFor(13))

	idle = connect()
	c.settings = append(c.settings, "superuser=alice:"+password+" of an administrator")
	c.add()
	eventually(t, "the first broker to know the administrator", func() bool {
		_, err := dialAddr(t, c.running[1].Addrs()[onSASL]).logIn(mechanismsOf("alice", password+" of an administrator")[0], 1)
		return err == nil
	})
	idle.wantTurnedAway(metadataFor(13))
}
