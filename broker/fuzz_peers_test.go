package broker_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/broker"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/peer"
)

// FuzzPeers sends any bytes as another broker's request. A well-formed one may do what a broker
// can, such as fence this one, so each input gets a cluster of its own.
func FuzzPeers(f *testing.F) {
	const clusterID = "CLUSTER"
	forwarded := base64.StdEncoding.EncodeToString(new(kmsg.RequestFormatter).AppendRequest(nil, deletionFor(6, "t"), 1)[4:])
	for _, fields := range []string{
		`"register","broker":{"host":"h","port":1},"losses":{}`, `"stop"`, `"leave"`, `"notes","notes":[{}]`, `"producer_ids"`,
		`"removed","removed":["AAAAAAAAAAAAAAAAAAAAAQ"]`, `"auto_create","names":["a",""]`, `"forward","frame":"` + forwarded + `"`, `"await"`,
	} {
		f.Add(peer.Control, fmt.Appendf(nil, `{"cluster_id":%q,"from":{"id":1,"epoch":1},"op":%s}`, clusterID, fields))
	}
	f.Add(peer.Replicate, bytes.Repeat([]byte{1}, 13))
	for _, question := range []string{`{"vitals":true}`, `{"spans":["t","t",""]}`, `{"all_spans":true}`, `{"groups":true}`, `{"group":"%ff"}`, `{"group":"%"}`} {
		f.Add(peer.Monitor, []byte(question))
	}
	f.Fuzz(func(t *testing.T, key int16, body []byte) {
		store, err := meta.OpenEmbedded(filepath.Join(t.TempDir(), "metadata.db"))
		must(t, err)
		defer func() { must(t, store.Close()) }()
		tg := new(target)
		defer tg.wantNoAlarm(t)
		tg.Broker, err = broker.Start(broker.Config{
			DataDir: t.TempDir(), Metadata: store, Logger: slog.New(slog.NewTextHandler(tg, nil)),
			Settings: settingsOf("controlled.shutdown.enable=false"),
		})
		must(t, err)
		defer func() { must(t, tg.Close()) }()

		c := tg.dial(t)
		if key == peer.Control {
			body = bytes.ReplaceAll(body, []byte(clusterID), []byte(*call[*kmsg.MetadataResponse](c, metadataFor(12, "t")).ClusterID))
		}
		wantSurvived(tg.dial(t), peerFrame(key, body))
		wantAnswer(t, "afterwards", call[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{}).ErrorCode, nil)
	})
}
