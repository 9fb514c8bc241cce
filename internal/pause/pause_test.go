package pause

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestPauseLastsUntilItsTimeOrTheEndOfItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if whole := For(ctx, time.Second); !whole || time.Since(began) != time.Second {
			t.Errorf("a pause of a second returned %t after %v", whole, time.Since(began))
		}
		if whole := For(ctx, time.Hour); whole || time.Since(began) != time.Minute {
			t.Errorf("a pause that was cut short at a minute returned %t after %v", whole, time.Since(began))
		}
	})
}
