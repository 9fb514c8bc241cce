package config

import (
	"errors"
	"regexp"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// PrincipalRules are ssl.principal.mapping.rules.
type PrincipalRules []principalRule

type principalRule struct {
	subject     *regexp.Regexp
	replacement string
	recase      string // L, U or nothing
}

var (
	// A slash inside a rule follows a backslash.
	ruleSyntax = regexp.MustCompile(`^\s*(?:DEFAULT|RULE:((?:\\.|[^\\/])*)/((?:\\.|[^\\/])*)/([LU]?))\s*(?:,|$)`)
	// In Java a group's number ends at the first other character, and a backslash quotes any.
	javaGroup, javaQuote = regexp.MustCompile(`\$(\d)`), regexp.MustCompile(`\\(.)`)

	principalRules = rule{kmsg.ConfigTypeString, "a list of DEFAULT and RULE:PATTERN/REPLACEMENT/[L or U]", func(value string) (string, error) {
		_, err := parsePrincipalRules(value)
		return value, err
	}}
)

func parsePrincipalRules(value string) (rules PrincipalRules, _ error) {
	for value != "" || rules == nil {
		found := ruleSyntax.FindStringSubmatch(value)
		if found == nil {
			return nil, errors.New("must be a list of DEFAULT and RULE:PATTERN/REPLACEMENT/[L or U]")
		}
		if value = value[len(found[0]):]; !strings.Contains(found[0], "RULE:") {
			found[1], found[2] = "(?s)(.*)", "$1"
		}
		subject, err := regexp.Compile("^(?:" + found[1] + ")$")
		if err != nil {
			return nil, err
		}
		rules = append(rules, principalRule{subject, javaQuote.ReplaceAllString(javaGroup.ReplaceAllString(found[2], "$${$1}"), "$1"), found[3]})
	}
	return rules, nil
}

// User returns the name for a certificate's subject, or "" if no rule takes it.
func (rules PrincipalRules) User(subject string) string {
	for _, r := range rules {
		if !r.subject.MatchString(subject) {
			continue
		}
		switch user := r.subject.ReplaceAllString(subject, r.replacement); r.recase {
		case "L":
			return strings.ToLower(user)
		case "U":
			return strings.ToUpper(user)
		default:
			return user
		}
	}
	return ""
}
