// Package node tests what a node does for its containers: images, confinement, files, output and exec.
package node

import (
	"testing"

	"github.com/muster-cluster/muster/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
