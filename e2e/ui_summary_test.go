package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"testing"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
)

// registerChecked puts an instance in the catalog, with one check.
func (a *agent) registerChecked(node, service string, status structs.Health) {
	a.t.Helper()
	must(a.t, a.put("/v1/catalog/register", fmt.Sprintf(`{"Node": %q, "Address": "127.0.0.1", "Service": {"Service": %[2]q},
		"Check": {"Name": "%[2]s-up", "ServiceID": %[2]q, "Status": %[3]q, "Output": "it is so"}}`, node, service, status)).Err)
}

func TestSummariesCountOnlyWhatTheCallerMaySee(t *testing.T) {
	t.Parallel()
	dev := startDev(t, withKeys(keygen(t)))
	dev.registerChecked("shown", "db", structs.Warning)
	dev.registerChecked("hidden", "db", structs.Critical)
	dev.registerChecked("shown", "vault", structs.Critical)
	dev.muster("apply", writeWorkload(t, `queue "open" { guarantee = "0%%" }
		fleet "seen" {
		  queue = "open"
		  command = %[1]s
		}
		fleet "unseen" { command = %[1]s }`, idleStandIn.hcl()))
	limited := sending(dev.newToken("reader", `node "shown" { policy = "read" }
		service "db" { policy = "read" }
		queue "open" { policy = "read" }`).SecretID)

	var services []view.ServiceSummary
	must(t, dev.get("/v1/summary/services", limited).decode(&services))
	must(t, equal(services, []view.ServiceSummary{{Name: "db", Health: structs.Warning, Counts: map[structs.Health]int{structs.Warning: 1}}}))

	var overview view.Overview
	must(t, dev.get("/v1/summary/cluster", limited).decode(&overview))
	must(t, equal(overview, view.Overview{Containers: 1, Concerns: []view.Concern{
		{Severity: view.SeverityWarning, Subject: "service", Name: "db", Message: "check db-up is warning on shown: it is so"},
	}}))
	for path, want := range map[string][2]int{"instances?service=db": {2, 1}, "instances?node=shown": {2, 1}, "containers": {2, 1}} {
		var all, some struct{ Total int }
		must(t, cmp.Or(dev.get("/v1/summary/"+path).decode(&all), dev.get("/v1/summary/"+path, limited).decode(&some)))
		must(t, equal([2]int{all.Total, some.Total}, want))
	}

	var queues []struct{ Used, Borrowed structs.Resources }
	must(t, dev.get("/v1/summary/queues", limited).decode(&queues))
	must(t, cmp.Or(equal(len(queues), 1), equal(queues[0].Borrowed, queues[0].Used), equal(queues[0].Used.CPU, 100)))
}

func TestOverviewBlocksUntilTheCatalogOrWorkChanges(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	for _, step := range []struct {
		change func()
		want   string
	}{
		{func() { dev.registerChecked("far", "db", structs.Critical) }, "check db-up is critical on far"},
		{func() {
			dev.muster("apply", "-detach", writeWorkload(t, "fleet \"big\" {\ncpu = 64\ncommand = %s\n}", idleStandIn.hcl()))
		}, "too little cpu"},
	} {
		seen := make(chan error, 1)
		go func(r reply) {
			for r.Err == nil && contains(r.Body, step.want) != nil {
				r = dev.get(fmt.Sprint("/v1/summary/cluster?index=", r.index()))
			}
			seen <- r.Err
		}(dev.get("/v1/summary/cluster"))
		step.change()
		must(t, <-seen)
	}
	for query, complaint := range map[string]string{"containers?show=hot": "the groups are claimed", "containers?limit=501": "1 to 500", "instances": "a service or a node"} {
		r := dev.get("/v1/summary/" + query)
		must(t, cmp.Or(equal(r.Status, http.StatusBadRequest), contains(r.Body, complaint)))
	}
}
