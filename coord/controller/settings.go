package controller

import (
	"maps"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/replication/rules"
)

// Bounds on one topic's or broker's settings. The sum fits in a metadata node however it is escaped,
// and a value fits in a string of the protocol's older versions.
const (
	maxSettingsBytes = 64 << 10
	maxValueBytes    = 1<<15 - 1
)

// Bounds on the settings of groups, which any client may name.
const (
	maxGroupsWithSettings = 10_000
	maxGroupBytes         = 4 << 10 // of the id and the values
)

// An Edit returns the settings that are to replace old, which it must not change.
type Edit func(old config.Values) (config.Values, error)

// AlterTopicSettings edits a topic's own settings.
func AlterTopicSettings(d *meta.Draft, settings *config.Broker, name string, edit Edit) error {
	t, err := FindTopic(&d.Image, name)
	if err != nil {
		return err
	}
	next := *t
	if next.Settings, err = edit(t.Settings); err != nil {
		return err
	}
	if err := checkTopicSettings(next.Settings); err != nil {
		return err
	}
	if !maps.Equal(next.Settings, t.Settings) {
		d.PutTopic(&next)
		applyCommitSettings(d, settings, &next)
	}
	return nil
}

// AlterBrokerSettings edits the dynamic settings of one broker, or of meta.AllBrokers.
func AlterBrokerSettings(d *meta.Draft, settings *config.Broker, id int32, edit Edit) error {
	if id != meta.AllBrokers && d.Brokers[id] == nil {
		return refusal.New(kerr.InvalidRequest, "broker %d is not registered", id)
	}
	values, err := edit(d.Settings[id])
	if err != nil {
		return err
	}
	if err := checkSettings(values, config.ValidateDynamic, kerr.InvalidRequest); err != nil {
		return err
	}
	if len(values) == 0 {
		delete(d.Settings, id)
	} else {
		d.Settings[id] = values
	}
	ApplyCommitSettings(d, settings)
	return nil
}

// AlterGroupSettings edits a group's own settings. The group need not exist.
func AlterGroupSettings(d *meta.Draft, settings *config.Broker, id string, edit Edit) error {
	old := d.GroupSettings(id)
	values, err := edit(old)
	if err != nil {
		return err
	}
	bytes := len(id)
	for _, value := range values {
		bytes += len(value)
	}
	switch err := checkSettings(values, settings.ValidateGroup, kerr.InvalidConfig); {
	case err != nil || maps.Equal(values, old):
		return err
	case bytes > maxGroupBytes:
		return refusal.New(kerr.InvalidConfig, "a group's id and the values of its settings may take %d bytes together", maxGroupBytes)
	case old == nil && len(d.Groups()) >= maxGroupsWithSettings:
		return refusal.New(kerr.PolicyViolation, "%d groups may have settings of their own", maxGroupsWithSettings)
	}
	d.PutGroupSettings(id, values)
	return nil
}

// ApplyCommitSettings copies the settings that decide a commit into every partition's state. A new
// controller does so too, since its own settings give the defaults.
func ApplyCommitSettings(d *meta.Draft, settings *config.Broker) {
	for t := range d.Topics() {
		applyCommitSettings(d, settings, t)
	}
}

func applyCommitSettings(d *meta.Draft, settings *config.Broker, t *meta.Topic) {
	commit := settings.Topic(d.BrokerSettings(d.ControllerID), t.Settings)
	changeTopic(d, t, func(_ rules.ID, p *meta.Partition) bool {
		if int(p.MinISR) == commit.MinInsyncReplicas && p.WantMajority == commit.MajorityCommit {
			return false
		}
		p.MinISR, p.WantMajority = int32(commit.MinInsyncReplicas), commit.MajorityCommit
		setISR(p, p.ISR)
		return true
	})
}

func checkTopicSettings(values config.Values) error {
	return checkSettings(values, config.ValidateTopic, kerr.InvalidConfig)
}

// checkSettings refuses bad values with code, which in Kafka differs between topics and brokers.
func checkSettings(values config.Values, validate func(config.Values) error, code *kerr.Error) error {
	var total, longest int
	for name, value := range values {
		total += len(name) + len(value)
		longest = max(longest, len(value))
	}
	if total > maxSettingsBytes || longest > maxValueBytes {
		return refusal.New(code, "settings may take %d bytes each, and %d together", maxValueBytes, maxSettingsBytes)
	}
	if err := validate(values); err != nil {
		return refusal.New(code, "%v", err)
	}
	return nil
}
