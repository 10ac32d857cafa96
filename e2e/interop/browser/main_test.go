//go:build interop

// Package browser tests the web UI in a headless Chromium.
package browser

import (
	"testing"

	"github.com/muster-cluster/muster/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
