package certs_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir-mq/weir/internal/certs"
	"github.com/weir-mq/weir/internal/testca"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// newPair returns a certificate and its key, as PEM.
func newPair(t *testing.T) (certificate, key string) {
	ca, err := testca.New(t.TempDir())
	must(t, err)
	files, err := ca.Issue("name")
	must(t, err)
	both, err := os.ReadFile(files.Certificate)
	must(t, err)
	key, certificate, _ = strings.Cut(string(both), "-----BEGIN CERT")
	return "-----BEGIN CERT" + certificate, key
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	certificate, key := newPair(t)
	for name, save := range map[string]func(string) string{
		"plain":           func(s string) string { return s },
		"CRLF":            func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"BOM":             func(s string) string { return "\ufeff" + s },
		"UTF-16":          func(s string) string { return "\xff\xfe" + strings.Join(strings.Split(s, ""), "\x00") + "\x00" },
		"from PKCS#12":    func(s string) string { return "Bag Attributes\n    friendlyName: x\n" + s },
		"no last newline": strings.TrimSpace,
	} {
		for _, files := range []certs.Files{
			{Certificate: write(t, save(certificate)), Key: write(t, save(key)), Authorities: write(t, save(certificate))},
			{Certificate: write(t, save(certificate+key)), Authorities: write(t, save(key+certificate))},
		} {
			if m, err := files.Load(); err != nil || m.Certificates[0].Leaf.Subject.CommonName != "name" || m.Authorities == nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func TestRefusalsSayWhatToDo(t *testing.T) {
	certificate, key := newPair(t)
	_, otherKey := newPair(t)
	for want, files := range map[string]certs.Files{
		"keytool -importkeystore": {Certificate: write(t, "\xfe\xed\xfe\xed\x00\x00\x00\x02")},
		"has a password":          {Certificate: write(t, certificate+strings.ReplaceAll(key, "PRIVATE", "ENCRYPTED PRIVATE"))},
		"does not match":          {Certificate: write(t, certificate), Key: write(t, otherKey)},
		"holds no certificate":    {Authorities: write(t, key)},
		"no such file":            {Authorities: filepath.Join(t.TempDir(), "missing")},
	} {
		if _, err := files.Watch(slog.Default()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSourceKeepsTheLastGoodFiles(t *testing.T) {
	certificate, key := newPair(t)
	nextCertificate, nextKey := newPair(t)
	files := certs.Files{Certificate: write(t, certificate), Key: write(t, key)}
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		source, err := files.Watch(slog.New(slog.NewTextHandler(&log, nil)))
		must(t, err)
		first := source.Current().Certificates[0].Leaf
		renewed := func() bool {
			<-time.After(time.Second)
			return !source.Current().Certificates[0].Leaf.Equal(first)
		}
		must(t, os.WriteFile(files.Certificate, []byte(nextCertificate), 0o600))
		for range 2 {
			if renewed() || strings.Count(log.String(), "\n") != 1 {
				t.Errorf("a certificate without its key is not passed over with one complaint: %q", log.String())
			}
		}
		if must(t, os.WriteFile(files.Key, []byte(nextKey), 0o600)); !renewed() {
			t.Error("the new pair is not in use")
		}
	})
}
