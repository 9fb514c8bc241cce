//go:build !race

package engine

const allowedAllocations = 0
