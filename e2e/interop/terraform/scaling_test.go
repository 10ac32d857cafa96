//go:build interop

package terraform

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestAnApplyLeavesAnAutoscaledCountAlone(t *testing.T) {
	t.Parallel()
	prometheus := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"data": {"resultType": "scalar", "result": [1, "30"]}}`)
	}))
	t.Cleanup(prometheus.Close)
	a := StartDev(t, WithFlags("-autoscale-url", prometheus.URL))
	m := newModule(t, a, fmt.Sprintf(`resource "muster_fleet" "web" {
	  name    = "web"
	  command = %s
	  labels  = { v = "one" }
	  autoscale {
	    max        = 5
	    prometheus = %q
	    query      = "load"
	    target     = 10
	  }
	}
	resource "muster_fleet" "arena" {
	  name    = "arena"
	  command = %[1]s
	  buffer {
	    ready = 0
	    schedule {
	      name = "always"
	      from = "2001-01-01T00:00:00Z"
	      min  = 2
	    }
	  }
	}`, IdleStandIn.HCL(), prometheus.URL))
	m.apply()
	scaled := a.AwaitReady("web", 3)
	a.AwaitReady("arena", 2)
	m.wantsNothing()
	m.edit(`"one"`, `"two"`)
	m.apply()
	Must(t, Equal(ProcessesOf(a.AwaitReady("web", 3)), ProcessesOf(scaled)))
	a.Muster("scale", "web", "-max", "4")
	Must(t, Equal(m.plan(), map[string]string{"muster_fleet.web": "[autoscale]"}))
}
