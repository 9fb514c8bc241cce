package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func mustParse(t *testing.T, static Values) *Broker {
	t.Helper()
	b, err := ParseBroker(static)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func mustLoad(t *testing.T, from Sources) *Loaded {
	t.Helper()
	l, err := Load(from)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func mustParseLoaded(t *testing.T, from Sources) *Broker {
	t.Helper()
	return mustParse(t, mustLoad(t, from).Values)
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "server.properties")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// valuesOf reads "name=value name=value".
func valuesOf(settings string) Values {
	values := Values{}
	for _, setting := range strings.Fields(settings) {
		name, value, _ := strings.Cut(setting, "=")
		values[name] = value
	}
	return values
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

// wantRefusedFromEverySource checks that "name=value" stops a start with the advice. The error must not quote the password hunter2.
func wantRefusedFromEverySource(t *testing.T, setting, advice string) {
	t.Helper()
	name, value, _ := strings.Cut(setting, "=")
	for _, from := range []Sources{{File: writeFile(t, setting)}, {Set: Values{name: value}}, {Environ: []string{variable(name) + "=" + value}}} {
		if _, err := Load(from); err == nil || !strings.Contains(err.Error(), advice) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s from %+v: got %v, want %q and no secret", setting, from, err, advice)
		}
	}
}
