// Package e2e tests the weir binary as a real process, with outside clients and tools.
//
// All but the check of the manual's links are behind the build tag e2e. They need Java, kcat, strace,
// Kafka's jars and the clients of tools/clients, all of which "make test" provides, and fail when one is missing.
// WEIR_TEST_FULL=1 selects full sizes.
package e2e
