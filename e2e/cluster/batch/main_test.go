// Package batch tests gangs, devices, runs, pipelines, fair shares and the accounts.
package batch

import (
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestMain(m *testing.M) { Main(m) }
