package config

import (
	"os"
	"path/filepath"
	"testing"
)

// FuzzLoad checks that what Load lets through can be started with and described.
func FuzzLoad(f *testing.F) {
	f.Add([]byte("# a comment\nlisteners=PLAINTEXT://[::1]:9092\nlog.retention.hours : 1\\\r\n 2\n"), "WEIR_NUM_PARTITIONS=3")
	f.Add([]byte("\xff\xfea\x00=\x00"), "WEIR_LOG_DIR")
	f.Add([]byte(`a=\u12`), "WEIR_NUM_PARTITION=")
	path := filepath.Join(f.TempDir(), "server.properties")
	f.Fuzz(func(t *testing.T, file []byte, variable string) {
		if err := os.WriteFile(path, file, 0o600); err != nil {
			t.Fatal(err)
		}
		loaded, err := Load(Sources{File: path, Environ: []string{variable}})
		if err != nil {
			return
		}
		if _, err := ParseBroker(loaded.Values); err != nil || len(loaded.Effective()) == 0 {
			t.Errorf("loaded %v: %v", loaded.Values, err)
		}
	})
}

// FuzzSetting gives any setting any value, at each level. One that is accepted must be described
// in a form that is accepted back, since tools do that.
func FuzzSetting(f *testing.F) {
	for _, s := range table {
		f.Add(s.name, s.def)
	}
	defaults, err := ParseBroker(nil)
	if err != nil {
		f.Fatal(err)
	}
	for _, s := range defaults.DescribeTopic(Dynamic{}, nil) {
		f.Add(s.Name, s.Value)
	}
	f.Fuzz(func(t *testing.T, name, value string) {
		values := Values{name: value}
		wantAcceptedBack := func(described []Description, accept func(Values) error) {
			for _, d := range described {
				if d.Name != name {
					continue
				}
				if err := accept(Values{name: d.Value}); err != nil {
					t.Errorf("%s=%q is described as %q: %v", name, value, d.Value, err)
				}
			}
		}
		if b, err := ParseBroker(values); err == nil {
			b.Topic(nil, nil)
			wantAcceptedBack(b.DescribeBroker(Dynamic{}), brokerKeys.validate)
		}
		if ValidateDynamic(values) == nil {
			defaults.Topic(values, nil)
			wantAcceptedBack(DescribeCluster(values), ValidateDynamic)
		}
		if ValidateTopic(values) == nil {
			defaults.Topic(nil, values)
			wantAcceptedBack(defaults.DescribeTopic(Dynamic{}, values), ValidateTopic)
		}
	})
}
