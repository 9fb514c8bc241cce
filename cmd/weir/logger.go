package main

import (
	"encoding"
	"fmt"
	"io"
	"log/slog"

	"github.com/weir-mq/weir/internal/config"
)

// newLogger returns the log that a broker's settings ask for.
func newLogger(w io.Writer, settings *config.Broker) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(settings.LogLevel)) // the setting allows only what this takes
	if settings.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{Level: level, ReplaceAttr: spellOut}))
	}
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: level}))
}

// spellOut has JSON say "orders-3" and "1.5s" as text does, and not give a struct's fields or nanoseconds.
func spellOut(_ []string, a slog.Attr) slog.Attr {
	switch value := a.Value.Any().(type) {
	case error, encoding.TextMarshaler:
	case fmt.Stringer:
		a.Value = slog.StringValue(fmt.Sprint(value))
	}
	return a
}
