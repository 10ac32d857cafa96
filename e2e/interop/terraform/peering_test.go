//go:build interop

package terraform

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestTerraformPeersTwoClusters(t *testing.T) {
	t.Parallel()
	eu, us := StartDev(t, InRegion("eu"), WithoutWork), StartDev(t, InRegion("us"), WithoutWork)
	m := newModule(t, eu, fmt.Sprintf(`provider "muster" {
	  alias   = "us"
	  address = %q
	}
	resource "muster_peering_token" "us" { name = "us" }
	resource "muster_peering" "eu" {
	  provider = muster.us
	  name     = "eu"
	  token    = muster_peering_token.us.token
	  meta     = { tier = "gold" }
	}
	output "state" { value = "${muster_peering.eu.datacenter} ${muster_peering.eu.state}" }`, us.HTTPAddr()))
	Must(t, Contains(m.apply(), "eu ACTIVE"))
	m.wantsNothing()
	m.edit(`meta     = { tier = "gold" }`, "")
	Must(t, cmp.Or(Contains(m.apply(), "0 destroyed"), Equal(strings.Contains(us.Get("/v1/peering/eu").Body, "gold"), false)))
	m.wantsNothing()

	us.Muster("peering", "delete", "eu")
	eu.AwaitPeering("us", api.PeeringTerminated)
	Must(t, Contains(m.apply(), "2 added", "eu ACTIVE"))
	m.tofu("destroy", "-auto-approve")
	Must(t, Equal(eu.Get("/v1/peerings").Body+us.Get("/v1/peerings").Body, "[][]"))
}
