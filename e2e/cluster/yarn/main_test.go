// Package yarn tests queues, application masters and YARN's protocols.
package yarn

import (
	"testing"

	"github.com/muster-cluster/muster/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
