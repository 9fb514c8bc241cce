package main

import (
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/config"
)

func TestLogFormatsAndLevels(t *testing.T) {
	for format, want := range map[string]string{
		"text": `^time=\S+ level=WARN msg=slow partition=orders-3 took=1.5s count=2 error="a\\nb"\n$`,
		"json": `^{"time":"[^"]+","level":"WARN","msg":"slow","partition":"orders-3","took":"1.5s","count":2,"error":"a\\nb"}\n$`,
	} {
		settings, err := config.Load(config.Sources{Flags: map[string]string{"log-format": format}, Set: config.Values{"logging.level": "warn"}})
		if err != nil {
			t.Fatal(err)
		}
		var out strings.Builder
		log := newLogger(&out, settings.Broker)
		log.Info("left out")
		log.Warn("slow", "partition", engine.Name{Topic: "orders", Partition: 3}, "took", 1500*time.Millisecond, "count", 2, "error", errors.New("a\nb"))
		if !regexp.MustCompile(want).MatchString(out.String()) {
			t.Errorf("%s: got %s, want %s", format, &out, want)
		}
	}
}
