package engine

import (
	"errors"
	"flag"
	"fmt"
	"strconv"
	"strings"
	"testing"
)

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func wantMessage(t testing.TB, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got error %v, want one that says %q", err, part)
	}
}

func wantDamage(t testing.TB, err error, path string, position int) {
	t.Helper()
	d, ok := errors.AsType[*DamageError](err)
	if !ok || d.Path != path || d.Position != int64(position) {
		t.Fatalf("got %v, want damage in %s at byte %d", err, path, position)
	}
}

// A violation is the panic with which require ends a play that has no testing.T at hand.
type violation struct{ error }

func require(ok bool, format string, args ...any) {
	if !ok {
		panic(violation{fmt.Errorf(format, args...)})
	}
}

func requireNoError(what string, err error) { require(err == nil, "%s: %v", what, err) }

// violationIn returns the violation, if any, that play comes upon.
func violationIn(play func()) (err error) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case violation:
			err = p.error
		default:
			panic(p)
		}
	}()
	play()
	return nil
}

// setChecks tells rapid how many cases to try until the test ends, unless -rapid.checks has.
func setChecks(t *testing.T, cases int) {
	if checks := flag.Lookup("rapid.checks"); checks.Value.String() == checks.DefValue {
		wantError(t, checks.Value.Set(strconv.Itoa(cases)), nil)
		t.Cleanup(func() { wantError(t, checks.Value.Set(checks.DefValue), nil) })
	}
}
