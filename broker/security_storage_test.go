package broker_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/broker"
	"github.com/weir-mq/weir/coord/meta"
)

func TestUsersACLsAndQuotasOutlastARestartAndARestore(t *testing.T) {
	cfg := broker.Config{DataDir: t.TempDir(), Settings: settingsOf()}
	b := startSecured(t, "log.dirs="+cfg.DataDir)
	tp := newTopic(b.admin, 1)
	b.admin.putUser("alice")
	b.admin.grant("alice", "All Topic topic-*", "!Read Topic "+tp.name)
	b.admin.setQuota("user=alice client-id", "producer_byte_rate", 1e9)
	describe := func() string { return fmt.Sprint(b.admin.users(), b.admin.acls(), b.admin.quotas(false)) }
	want := describe()
	wantKept := func() {
		t.Helper()
		b = startSecured(t, "log.dirs="+cfg.DataDir)
		wantEqual(t, "what is stored", describe(), want)
		alice := b.as("alice")
		alice.wantDone(tp.produceOf(batchOf("a")))
		wantAnswer(t, "fetch", alice.fetch(tp.fetchOf(0))[0].ErrorCode, kerr.TopicAuthorizationFailed)
		must(t, b.Close())
	}
	must(t, b.Close())
	wantKept()

	snapshot, err := broker.Backup(t.Context(), cfg)
	must(t, err)
	var file bytes.Buffer
	must(t, snapshot.WriteBackup(&file))
	wantEqual(t, "the backup has the password", bytes.Contains(file.Bytes(), []byte(password)), false)
	snapshot, err = meta.ReadBackup(t.Context(), &file)
	must(t, err)
	must(t, os.Remove(filepath.Join(cfg.DataDir, "metadata.db")))
	must(t, broker.Restore(t.Context(), cfg, snapshot))
	wantKept()
}

func TestRestoreOfAnOlderBackupGivesBackNoRight(t *testing.T) {
	cfg := broker.Config{DataDir: t.TempDir(), Settings: settingsOf()}
	b := startSecured(t, "log.dirs="+cfg.DataDir)
	for _, user := range []string{"kept", "deleted", "changed"} {
		b.admin.putUser(user)
		b.admin.grant(user, "All Topic "+user, "Read Topic shared")
		b.admin.setQuota("user="+user, "producer_byte_rate", 1e9)
	}
	must(t, b.Close())
	backup, err := broker.Backup(t.Context(), cfg)
	must(t, err)

	b = startSecured(t, "log.dirs="+cfg.DataDir)
	b.admin.wantDone(deletionOfUser("deleted", 1, 2))
	b.admin.wantDone(&kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: credentialsOf(t, "changed", password+" anew")})
	b.admin.putUser("added")
	b.admin.regrant("deleted")
	b.admin.grant("kept", "!Write Topic kept", "!Read Topic s*")
	b.admin.setQuota("user=deleted", "producer_byte_rate", 0)
	b.admin.setQuota("user=kept", "consumer_byte_rate", 1e6)
	rules := func() string { return fmt.Sprint(b.admin.acls(), b.admin.quotas(false)) }
	want := rules()
	must(t, b.Close())
	catalog, err := os.ReadFile(filepath.Join(cfg.DataDir, "catalog"))
	must(t, err)
	wantEqual(t, "the catalog has a secret", containsAny(string(catalog), "salt", "_key", backup.Security().Secret), false)

	metadata := filepath.Join(cfg.DataDir, "metadata.db")
	must(t, os.Remove(metadata))
	must(t, broker.Restore(t.Context(), cfg, backup))
	b = startSecured(t, "log.dirs="+cfg.DataDir)
	wantEqual(t, "ACLs and quotas", rules(), want)
	wantEqual(t, "users", fmt.Sprint(b.admin.users()), "[kept:1:2]")
	b.as("kept")
	wantEqual(t, "the log names just the users to make again", b.logged("user=added") && b.logged("user=changed") && !b.logged("user=kept", "user=deleted"), true)
	must(t, b.Close())

	must(t, os.Remove(metadata))
	_, err = broker.RestoreInPlace(t.Context(), cfg, "")
	must(t, err)
	b = startSecured(t, "log.dirs="+cfg.DataDir)
	wantEqual(t, "ACLs and quotas from the folder alone", rules(), want)
	wantEqual(t, "users from the folder alone", len(b.admin.users()), 0)
}

func TestDataFilesArePrivateAndHoldNoPassword(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0))
	dir := filepath.Join(t.TempDir(), "data")
	b := startSecured(t, "log.dirs="+dir, "superuser=root:"+password)
	x := newTransactor(newTopic(b.as("root"), 1))
	x.write(newProduce, 0, "aborted")
	x.end(newEnd, false)
	must(t, b.Close())
	kinds := map[string]bool{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		must(t, err)
		info, err := entry.Info()
		must(t, err)
		wantEqual(t, "what others may do to "+path, info.Mode().Perm()&0o077, 0)
		if kinds[filepath.Ext(path)] = true; !entry.IsDir() {
			data, err := os.ReadFile(path)
			must(t, err)
			wantEqual(t, path+" has the password", bytes.Contains(data, []byte(password)), false)
		}
		return nil
	}))
	wantEqual(t, fmt.Sprint("records and metadata are among ", kinds), kinds[".log"] && kinds[".db"], true)
}
