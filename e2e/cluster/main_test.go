// Package cluster tests the servers: membership, failover, durability, snapshots and upgrades.
package cluster

import (
	"testing"

	"github.com/muster-cluster/muster/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
