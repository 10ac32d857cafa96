// Package access tests keys, rights, and the limits on callers.
package access

import (
	"testing"

	"github.com/muster-cluster/muster/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
