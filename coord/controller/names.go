package controller

import (
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/refusal"
)

const maxFolderNameBytes = 255

func checkNewName(im *meta.Image, name string) error {
	if err := config.ValidateTopicName(name); err != nil {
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
