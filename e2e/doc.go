// Package e2e tests the weir binary as a real process, with outside clients and tools.
//
// All but the check of the manual's links are behind the build tag e2e. They need Java, kcat, strace,
// Kafka's jars and the clients of tools/clients, all of which "make test" provides, and fail when one is missing.
// Those that need root print NOT RUN without it. WEIR_TEST_FULL=1 selects full sizes.
//
// A file with harness in its name has no tests, only their helpers. Start with harness_test.go.
package e2e
