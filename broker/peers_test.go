package broker

import (
	"encoding/binary"
	"log/slog"
	"path/filepath"
	"slices"
	"testing"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/peer"
	"github.com/weir-mq/weir/netpoll"
)

// This test is inside the package so that it can see how each turn ends. Frames that are left by a
// session that is Waiting stay unread until a wake, which for a feed may be its next heartbeat.
func TestFollowersReportsDoNotWaitForItsRequest(t *testing.T) {
	store, err := meta.OpenEmbedded(filepath.Join(t.TempDir(), "metadata.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	b, err := Start(Config{
		DataDir: t.TempDir(), Listen: "127.0.0.1:0", Metadata: store, Logger: slog.New(slog.DiscardHandler),
		Settings: map[string]string{"log.journal.bytes": "1048576"},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = b.Close() })
	s := &session{broker: b, wake: func() {}, access: access{broker: b}, login: login{done: true}, traffic: b.monitor.Traffic(0)}
	defer s.Close()

	// The rest of the header, the follower's id and its epoch are zero. The last byte asks for records.
	request := append(binary.BigEndian.AppendUint16(nil, uint16(peer.Replicate)), make([]byte, 8+4+8)...)
	frames, turns := slices.Repeat([][]byte{append(request, 1)}, 100_000), 0
	for ; len(frames) > 0; turns++ {
		taken, next := s.Serve(&netpoll.Turn{Frames: frames, Out: new(netpoll.Output)})
		want := netpoll.Idle
		if frames = frames[taken:]; len(frames) == 0 {
			want = netpoll.Waiting
		}
		if taken == 0 || next != want {
			t.Fatalf("turn %d took %d frames, left %d and ended with %d, want %d", turns, taken, len(frames), next, want)
		}
	}
	if turns == 1 {
		t.Error("one turn took every frame")
	}
}
