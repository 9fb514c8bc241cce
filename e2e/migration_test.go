//go:build e2e

package e2e

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/internal/testsize"
)

// TestTheMigrationPageWorks follows docs/migration.md from the real Kafka to Weir and, in the full form, back.
func TestTheMigrationPageWorks(t *testing.T) {
	t.Parallel()
	m := startMigration(t)
	m.furnishKafka()
	groups := []*movingGroup{{name: "billing"}, {name: "billing-audit"}}
	m.write(m.kafka)
	for _, g := range groups {
		m.read(m.kafka, g)
	}

	if settings := m.follow("1."); !strings.Contains(settings, "zone-b") {
		t.Errorf("Kafka's rack is not among the settings:\n%s", settings)
	}
	m.follow("2.")
	m.wantSameACLs()
	m.saveConfiguration()
	m.move("mm2.properties", m.kafka, m.weir, groups)
	denied := m.asUser(m.weir).ProduceSync(bounded(t), &kgo.Record{Topic: "prices", Key: []byte("k")}).FirstErr()
	if !errors.Is(denied, kerr.TopicAuthorizationFailed) {
		t.Errorf("a write that Kafka's ACLs deny got %v from Weir", denied)
	}

	if testsize.Pick(false, true) {
		alterTopic(t, m.weir.Broker, movedTopic, "fsync", "interval") // which Kafka would refuse
		m.shell("weir acl create --allow-principal newcomer --operation read --topic orders --config weir.properties")
		m.follow("The way back")
		m.move("back.properties", m.weir, m.kafka, groups)
		m.wantSameACLs()
	}
}

// furnishKafka gives it the topics, users and ACLs that are to move.
func (m *migration) furnishKafka() {
	createTopic(m.t, m.kafka.Broker, movedTopic, movedPartitions, "retention.ms", "86400000")
	createTopic(m.t, m.kafka.Broker, "prices", 1, "cleanup.policy", "compact", "max.message.bytes", "2000000")
	m.makeKafkasUsers()
	for _, acl := range []string{
		"--allow-principal billing --operation read,write --topic '*' --transactional-id billing",
		"--allow-principal billing --operation read --group billing --resource-pattern-type prefixed",
		"--deny-principal billing --deny-host 127.0.0.1 --operation write --topic prices",
	} {
		m.shell("weir acl create " + acl + " -b " + m.kafka.Addr)
	}
	eventually(m.t, "Kafka applies the last ACL", func() bool { return strings.Contains(m.shell("weir acl list -b "+m.kafka.Addr), "DENY") })
}

// makeKafkasUsers goes through each verb of weir user, since Kafka takes a user's mechanisms only one at a time.
// The logins that follow show that the passwords are right.
func (m *migration) makeKafkasUsers() {
	user := func(args string) string { return m.shell("weir user " + args + " -b " + m.kafka.Addr) }
	awaitUsers := func(names ...string) {
		want := "USER MECHANISMS"
		for _, name := range names {
			want += " " + name + " SCRAM-SHA-256,SCRAM-SHA-512"
		}
		eventually(m.t, "Kafka lists "+want, func() bool { return strings.Join(strings.Fields(user("list")), " ") == want })
	}
	user("create " + adminUser + " --new-password-file billing.password")
	user("create " + movedUser)
	user("create leaver")
	awaitUsers(adminUser, movedUser, "leaver")
	user("update " + movedUser + " --new-password-file billing.password")
	user("delete leaver --yes")
	awaitUsers(adminUser, movedUser)
}

// move takes steps 3 to 5. The first group is behind when it moves, and the second has read everything.
func (m *migration) move(file string, from, to side, groups []*movingGroup) {
	t, behind, current := m.t, groups[0], groups[1]
	mirror := m.startMirror(file)
	mirror.await("the mirror has copied the old records", func() bool { return to.holds(t, m.written) })
	retention := from.setting(t, movedTopic, "retention.ms") + "0"
	alterTopic(t, from.Broker, movedTopic, "retention.ms", retention)

	m.write(from)
	m.read(from, behind)
	m.write(from)
	m.read(from, current)
	mirror.await("the groups' offsets have arrived", func() bool {
		return to.lowestOffset(t, behind.name) > 0 && to.lowestOffset(t, current.name) >= m.written
	})
	if described := m.follow("4."); !strings.Contains(described, movedTopic) {
		t.Errorf("the group is described as\n%s", described)
	}
	m.write(from)
	t.Logf("the group that was behind read %d records again", m.read(to, behind))
	if repeated := m.read(to, current); repeated > 0 {
		t.Errorf("the group that had read everything read %d records again", repeated)
	}

	if sums := strings.Split(m.follow("5."), "\n"); sums[0] != sums[1] || strings.HasSuffix(sums[0], " 0") {
		t.Errorf("the sums of the records are %q", sums)
	}
	mirror.await("the topics' settings have arrived", func() bool {
		return to.setting(t, movedTopic, "retention.ms") == retention &&
			to.setting(t, "prices", "cleanup.policy") == "compact" && to.setting(t, "prices", "max.message.bytes") == "2000000"
	})
	mirror.kill()
	m.write(to)
	for _, g := range groups {
		if repeated := m.read(to, g); repeated > 0 {
			t.Errorf("after the move, %s read %d records again", g.name, repeated)
		}
	}
}

func (m *migration) wantSameACLs() {
	if kafka, weir := m.shell("weir acl list --config kafka.properties"), m.shell("weir acl list --config weir.properties"); kafka != weir {
		m.t.Errorf("Kafka's ACLs are\n%s\nand Weir's\n%s", kafka, weir)
	}
}
