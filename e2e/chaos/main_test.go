//go:build root || soak

// Package chaos runs work under random faults, and checks the promises against its history.
package chaos

import (
	"testing"

	"github.com/muster-cluster/muster/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
