//go:build interop || root

// Package interop tests muster against real peers: Consul and its users, Spark, YARN and PostgreSQL.
package interop

import (
	"testing"

	"github.com/muster-cluster/muster/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
