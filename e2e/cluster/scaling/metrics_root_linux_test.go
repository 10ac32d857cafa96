//go:build root

package scaling

import (
	"cmp"
	"regexp"
	"runtime"
	"strconv"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

var spinStandIn = DeclareStandIn("spin", func([]string) error {
	for {
		runtime.Gosched()
	}
})

func TestUseAndThrottlingAreMeasuredAndKept(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	a.Muster("apply", WriteWorkload(t, `fleet "busy" {
  command   = %s
  cpu       = 0.05
  cpu_limit = 0.05
  disk      = "1MiB"
}`, spinStandIn.HCL()))
	id := a.AwaitReady("busy", 1)[0].ID
	value := func(query, series string) (v float64) {
		if found := regexp.MustCompile(`(?m)^` + series + `.* (\S+)$`).FindStringSubmatch(a.Get("/v1/agent/metrics?format=prometheus" + query).Body); found != nil {
			v, _ = strconv.ParseFloat(found[1], 64) // 0 fails the test
		}
		return v
	}
	for _, name := range []string{"cpu_seconds_total", "cpu_throttled_seconds_total", "memory_bytes"} {
		series := "muster_container_" + name + `{application="busy",container="` + id
		Eventually(t, name, func() error { return Equal(value("&containers", series) > 0, true) })
		Must(t, Equal(value("", series), 0))
	}
	var points []api.UsagePoint
	Eventually(t, "a point of history", func() (err error) {
		points, err = a.API().History(t.Context(), "busy")
		return cmp.Or(err, Equal(len(points) > 0 && points[len(points)-1].Measured == 1, true))
	})
	if p := points[len(points)-1]; p.Used.MilliCPU < 1 || p.Used.MilliCPU > 100 || p.Used.MemoryBytes == 0 || p.Granted.MilliCPU != 50 {
		t.Errorf("a container that is held to 0.05 cores has the point %+v", p)
	}
	Must(t, Contains(a.Muster("status", "busy"), "CPU of all"))

	before := value("", "muster_node_cpu_seconds_total")
	a.Muster("delete", "busy")
	a.AwaitReady("busy", 0)
	Must(t, Equal(before > 0 && value("", "muster_node_cpu_seconds_total") >= before, true))
}
