//go:build e2e

package meta_test

import (
	"testing"

	"github.com/weir-mq/weir/coord/meta"
)

func TestZooKeeperContract(t *testing.T) {
	server := startZooKeeper(t)
	testStoreContract(t, func(t *testing.T) func() meta.Store {
		site := newSite(t, server)
		return func() meta.Store { return site.dial(t) }
	})
}
