// Package testsize chooses between a test's short form and the full one, which WEIR_TEST_FULL=1 selects.
package testsize

import "os"

// Full says whether tests run in their full form.
func Full() bool { return os.Getenv("WEIR_TEST_FULL") == "1" }

// Pick returns the value for the form that runs.
func Pick[T any](short, full T) T {
	if Full() {
		return full
	}
	return short
}
