//go:build e2e && linux

package chaos

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/weir-mq/weir/internal/pause"
)

// patience is how long a cluster without faults may take over any one step.
var patience = flag.Duration("patience", 90*time.Second, "how long each step of a recovery may take")

func run(name string, args ...string) error {
	if output, err := exec.Command(name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w\n%s", name, strings.Join(args, " "), err, output)
	}
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// await repeats an attempt until it succeeds, or patience runs out.
func await(ctx context.Context, what string, attempt func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, *patience)
	defer cancel()
	var last error
	for ; ctx.Err() == nil; pause.For(ctx, 50*time.Millisecond) {
		err := attempt(ctx)
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
	}
	return fmt.Errorf("gave up waiting until %s: %w", what, cmp.Or(last, ctx.Err()))
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}
