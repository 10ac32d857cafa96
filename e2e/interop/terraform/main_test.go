// Package terraform tests the provider, with a real OpenTofu under the tag interop.
package terraform

import (
	"testing"

	"github.com/muster-cluster/muster/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
