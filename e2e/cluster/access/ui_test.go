package access

import (
	"cmp"
	"fmt"
	"net/http"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
)

func TestUIIsServedWithoutATokenUnderAStrictPolicy(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, WithKeys(Keygen(t)))
	dev.Header.Del("X-Consul-Token")

	page := dev.Get("/")
	Must(t, cmp.Or(page.Err, Contains(page.Body, `src="app.js"`), Contains(page.Header.Get("Content-Type"), "text/html")))
	Must(t, Contains(page.Header.Get("Content-Security-Policy"), "default-src 'none'", "script-src 'self';", "frame-ancestors 'none'"))
	script := dev.Get("/ui/app.js")
	Must(t, cmp.Or(script.Err, Contains(script.Body, "Preact", "The MIT License"), Equal(script.Header.Get("X-Content-Type-Options"), "nosniff")))
	Must(t, Equal(dev.Get("/ui/app.js", "If-None-Match: "+script.Header.Get("Etag")).Status, http.StatusNotModified))

	Must(t, Equal(dev.Get("/v1/summary/containers").Status, http.StatusForbidden))
	Must(t, Equal(dev.Get("/ui/", "Host: elsewhere.example").Status, http.StatusForbidden))
}

func TestUIIsOnOnlyIfAskedFor(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		flags []string
		on    bool
	}{
		"by default":    {nil, false},
		"flag":          {[]string{"-ui"}, true},
		"key":           {[]string{"-hcl", "ui = true"}, true},
		"block":         {[]string{"-hcl", `ui_config { enabled = true, metrics_provider = "prometheus" }`}, true},
		"dev, but told": {[]string{"-dev", "-ui=false"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := NewAgent(t, WithoutWork, WithFlags(tc.flags...)).Start().Get("/ui/")
			if tc.on {
				Must(t, r.Err)
			} else {
				Must(t, cmp.Or(Equal(r.Status, http.StatusNotFound), Contains(r.Body, "start it with -ui")))
			}
		})
	}
}

func TestSummariesCountOnlyWhatTheCallerMaySee(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, WithKeys(Keygen(t)))
	dev.RegisterChecked("shown", "db", structs.Warning)
	dev.RegisterChecked("hidden", "db", structs.Critical)
	dev.RegisterChecked("shown", "vault", structs.Critical)
	dev.Muster("apply", WriteWorkload(t, `queue "open" { guarantee = "0%%" }
		fleet "seen" {
		  queue = "open"
		  command = %[1]s
		}
		fleet "unseen" { command = %[1]s }`, IdleStandIn.HCL()))
	limited := Sending(dev.NewToken("reader", `node "shown" { policy = "read" }
		service "db" { policy = "read" }
		queue "open" { policy = "read" }`).SecretID)

	var services []view.ServiceSummary
	Must(t, dev.Get("/v1/summary/services", limited).Decode(&services))
	Must(t, Equal(services, []view.ServiceSummary{{Name: "db", Health: structs.Warning, Counts: map[structs.Health]int{structs.Warning: 1}}}))

	var overview view.Overview
	Must(t, dev.Get("/v1/summary/cluster", limited).Decode(&overview))
	Must(t, Equal(overview, view.Overview{Containers: 1, Concerns: []view.Concern{
		{Severity: view.SeverityWarning, Subject: "service", Name: "db", Message: "check db-up is warning on shown: it is so"},
	}}))
	for path, want := range map[string][2]int{"instances?service=db": {2, 1}, "instances?node=shown": {2, 1}, "containers": {2, 1}} {
		var all, some struct{ Total int }
		Must(t, cmp.Or(dev.Get("/v1/summary/"+path).Decode(&all), dev.Get("/v1/summary/"+path, limited).Decode(&some)))
		Must(t, Equal([2]int{all.Total, some.Total}, want))
	}

	var queues []struct{ Used, Borrowed structs.Resources }
	Must(t, dev.Get("/v1/summary/queues", limited).Decode(&queues))
	Must(t, cmp.Or(Equal(len(queues), 1), Equal(queues[0].Borrowed, queues[0].Used), Equal(queues[0].Used.CPU, 100)))
}

func TestOverviewBlocksUntilTheCatalogOrWorkChanges(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	for _, step := range []struct {
		change func()
		want   string
	}{
		{func() { dev.RegisterChecked("far", "db", structs.Critical) }, "check db-up is critical on far"},
		{func() {
			dev.Muster("apply", "-detach", WriteWorkload(t, "fleet \"big\" {\ncpu = 64\ncommand = %s\n}", IdleStandIn.HCL()))
		}, "too little cpu"},
	} {
		seen := make(chan error, 1)
		go func(r Reply) {
			for r.Err == nil && Contains(r.Body, step.want) != nil {
				r = dev.Get(fmt.Sprint("/v1/summary/cluster?index=", r.Index()))
			}
			seen <- r.Err
		}(dev.Get("/v1/summary/cluster"))
		step.change()
		Must(t, <-seen)
	}
	for query, complaint := range map[string]string{"containers?show=hot": "the groups are claimed", "containers?limit=501": "1 to 500", "instances": "a service or a node"} {
		r := dev.Get("/v1/summary/" + query)
		Must(t, cmp.Or(Equal(r.Status, http.StatusBadRequest), Contains(r.Body, complaint)))
	}
}
