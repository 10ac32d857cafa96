package peering

import (
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestMain(m *testing.M) { Main(m) }
