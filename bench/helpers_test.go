package bench

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// wantError checks that err has the text, or is nil for none.
func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want %q", err, text)
	}
}

// checkAll returns the first error that check has for a record.
func checkAll(check func(*kgo.Record) error, records []*kgo.Record) error {
	for _, r := range records {
		if err := check(r); err != nil {
			return err
		}
	}
	return nil
}
