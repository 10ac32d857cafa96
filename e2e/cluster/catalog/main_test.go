// Package catalog tests Consul's API: the catalog, services, keys, sessions and DNS.
package catalog

import (
	"testing"

	"github.com/muster-cluster/muster/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
