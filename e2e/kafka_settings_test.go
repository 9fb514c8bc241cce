//go:build e2e

package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/internal/config"
)

// kafkasOwnDefaults are the defaults of Kafka's that Weir refuses for a setting that it has, and the words that help.
var kafkasOwnDefaults = map[string]string{
	"listeners": "--insecure", "node.id": "from 0", "broker.id": "from 0", "sasl.enabled.mechanisms": "use SCRAM",
	"ssl.keystore.type": "use PEM", "ssl.truststore.type": "use PEM",
}

// TestEverySettingOfKafkasIsAccountedFor gives each setting in Kafka's jars its default. Weir must have the setting,
// name it once as ignored, or refuse it with advice.
func TestEverySettingOfKafkasIsAccountedFor(t *testing.T) {
	t.Parallel()
	defaults, err := config.ParseBroker(nil)
	check(t, err)
	own := map[string][]config.Description{"broker": defaults.DescribeBroker(config.Dynamic{}), "topic": defaults.DescribeTopic(config.Dynamic{}, nil)}
	advice := regexp.MustCompile(`(cannot be ignored|Weir does not implement|Weir does not have): \w`)

	for _, libs := range []string{kafkaLibs, kafkaLibs + "-3.9"} {
		jars, err := launch.FindJars(libs)
		check(t, err)
		listed, _ := run(t, briefly(jars.Tool(bounded(t), "testdata/ListSettings.java")), nil)
		counts := map[string]int{}
		for line := range strings.Lines(string(listed)) {
			level, setting, _ := strings.Cut(strings.TrimSpace(line), " ")
			name, value, hasDefault := strings.Cut(setting, "=")
			i := slices.IndexFunc(own[level], func(d config.Description) bool { return d.Name == name })
			if !hasDefault && i >= 0 {
				value = own[level][i].Value
			}
			mentions, err := trySetting(t, level, name, value)
			inert := i >= 0 && strings.HasPrefix(own[level][i].Doc, "Has no effect.")
			switch words, differs := kafkasOwnDefaults[name]; {
			case i >= 0 && !inert && mentions == 0 && (err == nil || differs && strings.Contains(err.Error(), words)):
				counts[level+" honoured"]++
			case err == nil && (mentions == 1 || inert && level == "topic"):
				counts[level+" ignored"]++
			case err != nil && advice.MatchString(err.Error()):
				counts[level+" refused"]++
			default:
				t.Errorf("Kafka %s's %s setting %s=%s: %d warnings name it, and the error is %v", jars.Version, level, name, value, mentions, err)
			}
		}
		if t.Logf("Kafka %s: %v", jars.Version, counts); counts["broker honoured"] < 50 || counts["topic honoured"] < 20 {
			t.Errorf("Kafka's list is not whole:\n%s", listed)
		}
	}
}

// trySetting gives a setting to a topic, or in a file to a broker, and says how often the warnings name it.
func trySetting(t *testing.T, level, name, value string) (mentions int, _ error) {
	if level == "topic" {
		return 0, config.ValidateTopic(config.Values{name: value})
	}
	loaded, err := config.Load(config.Sources{File: writeLines(t, name+"="+value)})
	if err != nil {
		return 0, err
	}
	named := regexp.MustCompile(`(ignoring|,) ` + regexp.QuoteMeta(name) + `[,:]`)
	return len(named.FindAllString(strings.Join(loaded.Warnings, "\n"), -1)), nil
}

func TestKafkasShippedFileStartsABroker(t *testing.T) {
	t.Parallel()
	b := newWeir(t, raced, "--config", "../internal/config/testdata/kraft-single.properties")
	b.Argv = append(b.Argv, "--advertise", b.Addr)
	check(t, b.Start(t.Context()))
	fillTopic(t, b, "first", 3)
	checkFilled(t, b, "first", 3)
	if n := strings.Count(b.Log(), "num.recovery.threads.per.data.dir"); n != 1 {
		t.Errorf("the log names an ignored setting %d times", n)
	}
}
