package engine

import (
	"bytes"
	"fmt"
	"log/slog"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/weir-mq/weir/engine/disk/memdisk"
)

func TestFolderIsLocked(t *testing.T) {
	dir := t.TempDir()
	s, l := openOnDisk(t, dir, testStorage(), testTopic())
	_, err := Open(Options{Dir: dir, BrokerID: 1, Settings: testStorage(), Logger: slog.Default()})
	wantMessage(t, err, "in use by another broker")
	wantError(t, s.Close(), nil)
	_, err = produce(l, batchOf(small, 0))
	wantError(t, err, ErrClosed)
	openOnDisk(t, dir, testStorage(), testTopic())
}

func TestForeignFolderIsRefusedUntouched(t *testing.T) {
	identity := filepath.Join(dataDir, identityFile)
	edit := func(from, to string) func(*rig) {
		return func(r *rig) { r.write(identity, bytes.Replace(r.read(identity), []byte(from), []byte(to), 1)) }
	}
	for message, prepare := range map[string]func(*rig){
		"has format 2":            edit(`"format": 1`, `"format": 2`),
		"belongs to broker 7":     edit(`"broker_id": 1`, `"broker_id": 7`),
		"weir.json is damaged":    edit("{", ""),
		"holds partitions but no": func(r *rig) { r.remove(identity) },
		"belongs to Apache Kafka": func(r *rig) {
			r.disk = memdisk.New()
			r.write(filepath.Join(dataDir, "meta.properties"), []byte("version=1\n"))
		},
	} {
		t.Run(message, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.fill(1, small)
				r.crash(memdisk.All)
				prepare(r)
				wantMessage(r, r.open(), message)
				for _, kind := range changes {
					ops, _ := r.count(kind, "")
					equal(r, string(kind), ops, 0)
				}
			})
		})
	}
}

func TestFolderBelongsToOneCluster(t *testing.T) {
	withRig(t, func(r *rig) {
		r.must(r.store.Bind("ours", false))
		id := r.store.Identity()
		r.reboot(memdisk.Nothing)
		r.must(r.store.Bind("ours", false))
		wantMessage(r, r.store.Bind("theirs", false), "belongs to cluster ours")
		r.restart()
		equal(r, "identity", fmt.Sprint(r.store.Identity()), fmt.Sprint(id))
	})
}

// usurp makes partition 0 of another topic that has the same name.
func (r *rig) usurp() *Log {
	r.Helper()
	l := r.store.Log(Name{"t", TopicID{2}, 0})
	l.Configure(&r.topic, nil)
	_, err := produce(l, batchOf(small, 0))
	r.must(err)
	synctest.Wait()
	return l
}

func TestStrayLogIsKeptWhole(t *testing.T) {
	withRig(t, func(r *rig) {
		r.fill(3, small)
		path := pathOf(0, logSuffix)
		want := r.read(path)
		r.usurp()
		equal(r, "logged", r.logged("moved aside"), true)
		_, err := r.log.Offsets()
		wantError(r, err, ErrRemoved)
		r.reboot(memdisk.Nothing)
		equal(r, "the stray segment is whole", bytes.Equal(r.strayFile(filepath.Base(path)), want), true)
		equal(r, "bytes in its successor", len(r.read(path)), smallBytes)
	})
}

func TestFolderOfNoTopicIsKeptWhole(t *testing.T) {
	withRig(t, func(r *rig) {
		r.must(r.store.Close())
		r.write(filepath.Join(dataDir, "t-0", "notes"), []byte("mine"))
		r.write(filepath.Join(dataDir, "backup-1"), []byte("a file"))
		r.must(r.open())
		equal(r, "logged", r.logged("belongs to no topic"), true)
		r.fill(1, small)
		r.restart()
		equal(r, "notes", string(r.strayFile("notes")), "mine")
		equal(r, "backup", string(r.read(filepath.Join(dataDir, "backup-1"))), "a file")
	})
}

func TestFolderFromElsewhereIsAdoptedAndNotCut(t *testing.T) {
	for _, damaged := range []bool{false, true} {
		withRig(t, func(r *rig) {
			r.topic.SegmentBytes = int64(2 * smallBytes)
			r.fill(5, small)
			r.must(r.store.Close())
			r.must(r.disk.Rename(filepath.Join(dataDir, "t-0"), "/t-0"))
			r.remove(dataDir)
			r.must(r.open())
			r.must(r.store.Close())
			r.must(r.disk.Rename("/t-0", filepath.Join(dataDir, "t-0")))
			if damaged {
				r.flip(pathOf(2, logSuffix), 100)
			}
			r.must(r.open())
			r.hasSegments(0, 2, 4)
			if _, err := r.log.Offsets(); damaged {
				wantDamage(r, err, pathOf(2, logSuffix), 0)
			} else {
				r.holds(0, 5)
			}
		})
	}
}

func TestRemovingTwiceSparesTheSuccessor(t *testing.T) {
	withRig(t, func(r *rig) {
		r.fill(3, small)
		old := r.log
		r.must(r.store.Remove(old))
		r.log = r.usurp()
		r.must(r.store.Remove(old))
		r.restart()
		r.log = r.store.Log(Name{"t", TopicID{2}, 0})
		r.holds(0, 1)
	})
}
