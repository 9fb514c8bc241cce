//go:build e2e

package differential

import (
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// An exchange is a request and both answers, of which nil is a closed connection.
type exchange struct {
	s           *sequence
	req         kmsg.Request
	kafka, weir kmsg.Response
}

type apiVersion struct{ key, version int16 }

// A tally records what all sequences have compared.
type tally struct {
	mu        sync.Mutex
	exchanges int
	compared  map[apiVersion]exchange // one that succeeded on both brokers
	allowed   map[string]int          // differences, by rule
}

// judge returns the differences that no rule allows.
func (y *tally) judge(x exchange, found []difference) []difference {
	y.mu.Lock()
	defer y.mu.Unlock()
	y.exchanges++
	if succeeded(x.kafka) && succeeded(x.weir) && !unanswered(x.req) {
		y.compared[apiVersion{x.req.Key(), x.req.GetVersion()}] = x
	}
	return slices.DeleteFunc(found, func(d difference) bool {
		i := slices.IndexFunc(rules, func(r rule) bool { return r.allows(x, d) })
		if i >= 0 {
			y.allowed[rules[i].name]++
		}
		return i >= 0
	})
}
