package config

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/internal/refusal"
)

const maxTopicNameBytes = 249

// ValidateTopicName applies Kafka's rules for a name, which also make it safe as part of a folder's.
func ValidateTopicName(name string) error {
	switch {
	case name == "" || name == "." || name == "..":
		return refusal.New(kerr.InvalidTopicException, "a topic cannot be named %q", name)
	case len(name) > maxTopicNameBytes:
		return refusal.New(kerr.InvalidTopicException, "a topic name has at most %d characters, not %d", maxTopicNameBytes, len(name))
	case strings.ContainsFunc(name, illegalInName):
		return refusal.New(kerr.InvalidTopicException, "topic name %q may have only ASCII letters, digits, '.', '_' and '-'", name)
	}
	return nil
}

func illegalInName(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '.' && r != '_' && r != '-'
}
