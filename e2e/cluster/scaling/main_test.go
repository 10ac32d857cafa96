// Package scaling tests fleets and machines that follow demand, and the metrics and logs by which they are watched.
package scaling

import (
	"testing"

	"github.com/muster-cluster/muster/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
