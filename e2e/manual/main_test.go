// Package manual checks the manual against the code, and runs its tutorials.
package manual

import (
	"testing"

	"github.com/muster-cluster/muster/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
