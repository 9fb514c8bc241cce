// Package clients pins the outside clients of the end-to-end tests, which "make clients" installs.
package clients

import _ "github.com/twmb/franz-go/pkg/kgo" // for its tests, which are built from the module cache
