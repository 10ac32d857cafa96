// Package work tests fleets, jobs and rollouts, and the commands that run them.
package work

import (
	"testing"

	"github.com/muster-cluster/muster/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
