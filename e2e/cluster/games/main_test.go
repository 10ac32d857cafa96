// Package games tests game servers: the SDKs, gates and claims.
package games

import (
	"testing"

	"github.com/muster-cluster/muster/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
