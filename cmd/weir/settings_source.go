package main

import (
	"github.com/weir-mq/weir/broker"
	"github.com/weir-mq/weir/internal/config"
)

// brokerConfig is load for the commands that work on a broker's data. It also returns the settings parsed.
func (s *settingsFlags) brokerConfig() (broker.Config, *config.Broker, error) {
	loaded, log, err := s.load()
	if err != nil {
		return broker.Config{}, nil, err
	}
	parsed, err := config.ParseBroker(loaded.Values)
	return broker.Config{Settings: loaded.Values, Logger: log}, parsed, err
}
