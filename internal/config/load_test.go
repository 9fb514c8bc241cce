package config

import (
	"strings"
	"testing"
)

func TestLoadPrecedence(t *testing.T) {
	file := writeFile(t, "num.partitions=2\nbroker.rack=file\nlog.retention.ms=5\nbroker.id=4\nlog.dirs=a,b\n")
	l := mustLoad(t, Sources{
		File:    file,
		Environ: []string{"WEIR_BROKER_RACK=variable", "WEIR_LOG_FSYNC=never", "WEIR_DATA_DIR=/d", "WEIR_NUM_PARTITIONS="},
		Set:     Values{"log.retention.hours": "1", "log.fsync": "interval"},
		Flags:   map[string]string{"broker-id": "9", "disk-profile": "hdd"},
	})
	got := map[string]string{}
	for _, e := range l.Effective() {
		got[e.Name] = e.Value + " from " + e.Origin
	}
	for name, want := range map[string]string{
		"num.partitions":   "2 from " + file,
		"broker.rack":      "variable from WEIR_BROKER_RACK",
		"log.dirs":         "/d from WEIR_DATA_DIR",
		"log.fsync":        "interval from --set",
		"log.retention.ms": "3600000 from --set (log.retention.hours)",
		"node.id":          "9 from --broker-id",
		"num.io.threads":   "4 from disk.profile=hdd",
		"http.listener":    "127.0.0.1:9680 from default",
		"log.max.maps":     "16384 from default",
	} {
		wantEqual(t, got[name], want)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const plain = "# A comment\nlog.dirs=/data/${name}\nlog.cleanup.policy=compact,\\\n    delete\nnum.partitions=3\n"
	for name, content := range map[string]string{
		"plain":           plain,
		"CRLF":            strings.ReplaceAll(plain, "\n", "\r\n"),
		"BOM":             "\ufeff" + plain,
		"UTF-16":          "\xff\xfe" + strings.Join(strings.Split(plain, ""), "\x00") + "\x00",
		"Latin-1 comment": "# caf\xe9\n" + plain,
		"colons":          strings.ReplaceAll(plain, "=", " : "),
		"trailing spaces": strings.NewReplacer("}\n", "} \t\n", "3\n", "3  \n").Replace(plain),
		"no last newline": strings.TrimSpace(plain),
	} {
		t.Run(name, func(t *testing.T) {
			b := mustParseLoaded(t, Sources{File: writeFile(t, content)})
			topic := b.Topic(nil, nil)
			wantEqual(t, []any{b.DataDir, b.NumPartitions, topic.Compact, topic.Delete}, []any{"/data/${name}", int32(3), true, true})
		})
	}
}

func TestLoadErrorsNameTheirSource(t *testing.T) {
	for want, from := range map[string]Sources{
		`server.properties: unknown setting "log.dris"`: {File: writeFile(t, "log.dris=/d")},
		"server.properties: properties: Line 1":         {File: writeFile(t, `log.dirs=C:\users`)},
		"cannot read the settings file":                 {File: t.TempDir()},
		`WEIR_NUM_PARTITIONS: invalid value "many"`:     {Environ: []string{"WEIR_NUM_PARTITIONS=many"}},
		`--fsync: invalid value "no"`:                   {Flags: map[string]string{"fsync": "no"}},
		"allow it with --insecure":                      {Flags: map[string]string{"listen": ":1"}},
	} {
		_, err := Load(from)
		wantError(t, err, want)
	}
}

func TestOnlyNearMissesAmongStrayVariablesAreReported(t *testing.T) {
	l := mustLoad(t, Sources{Environ: []string{
		"WEIR_TEST_FULL=1", "WEIR_PORT=tcp://weir:9092", "WEIR_SERVICE_HOST=weir", "WEIR_HTTP_PORT=1", "WEIR_HOME=/", "PATH=/bin",
		"WEIR_NUM_PARTITION=3", "WEIR_RETENTION_MS=1",
	}})
	wantEqual(t, l.Values, serveDefaults)
	wantEqual(t, l.Warnings, []string{
		"WEIR_NUM_PARTITION is not a setting and is ignored: did you mean WEIR_NUM_PARTITIONS?",
		"WEIR_RETENTION_MS is not a setting and is ignored: did you mean WEIR_LOG_RETENTION_MS?",
	})
}
