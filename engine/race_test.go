//go:build race

package engine

// The race detector empties pools at random.
const allowedAllocations = 2
