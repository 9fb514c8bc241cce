package controller

import (
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/refusal"
)

const (
	maxTopicNameBytes  = 249
	maxFolderNameBytes = 255
)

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

func checkNewName(im *meta.Image, name string) error {
	if err := ValidateTopicName(name); err != nil {
		return err
	}
	switch other := im.Lookalike(name); {
	case name == "__cluster_metadata":
		return refusal.New(kerr.InvalidRequest, "the name %s is reserved", name)
	case other == nil:
		return nil
	case other.Name == name:
		// Tools print this message, and scripts look for its last two words.
		return refusal.New(kerr.TopicAlreadyExists, "topic %q already exists", name)
	default:
		return refusal.New(kerr.InvalidTopicException, "topic %q collides with %q: '.' and '_' are the same in metric names", name, other.Name)
	}
}

// checkFolderNames refuses a partition count for which a folder NAME-N could not be made.
func checkFolderNames(name string, partitions int) error {
	if len(name)+len("-")+len(strconv.Itoa(partitions-1)) > maxFolderNameBytes {
		return refusal.New(kerr.InvalidPartitions, "the topic's name is too long for the folder names of %d partitions", partitions)
	}
	return nil
}

// FindTopic returns the named topic, or the refusal for an unknown one.
func FindTopic(im *meta.Image, name string) (*meta.Topic, error) {
	if t := im.Topic(name); t != nil {
		return t, nil
	}
	return nil, refusal.New(kerr.UnknownTopicOrPartition, "topic %.255q does not exist", name)
}
