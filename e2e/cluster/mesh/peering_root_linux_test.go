//go:build root

package mesh

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestAnUpstreamAndDNSFailOverToAPeer(t *testing.T) {
	t.Parallel()
	start := func(name string) site {
		a := StartServers(t, 1, InRegion(name), WithKeys(Keygen(t)))[0]
		return site{a, a, a}
	}
	eu, us, broken := start("eu"), start("us"), StartDev(t, InRegion("broken"), WithoutWork)
	Peer(eu.Agent, us.Agent)
	Peer(eu.Agent, broken)
	broken.RegisterInstance("nobody", "db", 1)
	broken.Muster("peering", "export", "db", "eu")
	eu.AwaitBody("/v1/health/service/db?peer=broken", "nobody")
	eu.Muster("apply", eu.db(`"app"`))
	us.Muster("apply", us.db(`"*"`, `export_to = ["eu"]`))
	eu.Muster("apply", WriteWorkload(t, `fleet "app" {
		command = %s
		update { min_uptime = "0s" }
		upstream "db" { failover = ["broken", "us"] }
		template "theirs" {
			content   = "{{ range service \"db?peer=us\" }}{{ .ID }} {{ end }}{{ len (service \"db@us\") }} {{ len (service \"app?peer=us\") }}/{{ len (service \"app\") }}"
			on_change = "none"
		}
	}`, IdleStandIn.HCL()))
	Must(t, eu.Request("POST", "/v1/query", `{"Name": "db", "Service": {"Service": "db", "Failover": {"Datacenters": ["us"]}}}`).Err)
	app, theirs := caller{eu.AwaitReady("app", 1)[0]}, us.AwaitReady("db", 2)
	awaitOutput(t, eu.Agent, "exec "+app.ID+" -- cat theirs", theirs[0].ID, theirs[1].ID, " 2 0/1")
	reachesPeer := func() error {
		open, err := app.dial(firstUpstream + ":80")
		if err != nil {
			return err
		}
		defer open.Close()
		return Equal(open.callee == theirs[0].ID || open.callee == theirs[1].ID, true)
	}
	Must(t, Equal(reachesPeer() != nil && app.try() == nil, true))

	// Their "*" does not cover a peer's services.
	eu.Muster("scale", "db", "0")
	Eventually(t, "a denial", func() error { return Equal(app.try() != nil, true) })
	Must(t, Contains(us.Refuses("intention", "check", "peer:eu/app", "db"), "denied"))
	awaitOutput(t, eu.Agent, "why app", `peer us denies it; there, add "peer:NAME/app"`)
	us.Muster("intention", "create", "peer:eu/app", "db")
	Eventually(t, "the intention", reachesPeer)
	us.Muster("mesh", "rotate")
	eu.Muster("mesh", "rotate")
	for range 50 {
		Must(t, reachesPeer())
	}

	// The last one here dies, and its replacement never listens.
	dir := OpenDir(t, Sandbox(t), "once")
	Must(t, os.Chmod(dir, 0o777))
	eu.Muster("apply", WriteWorkload(t, `fleet "db" {
		count   = 1
		command = ["sh", "-c", "mkdir $0/ran || exec sleep 1000; exec \"$@\"", %q, %s
		port "sql" {
			to    = 80
			allow = ["app"]
		}
		check "up" { tcp = true }
		update { min_uptime = "0s" }
	}`, dir, strings.TrimPrefix(echo.HCL(), "[")))
	last := eu.AwaitReady("db", 1)[0]
	Eventually(t, "the local instance", func() error { return Equal(reachesPeer() != nil && app.try() == nil, true) })
	died := time.Now()
	Must(t, syscall.Kill(last.Process.PID, syscall.SIGKILL))
	Eventually(t, "the upstream to fail over", reachesPeer)
	Eventually(t, "DNS to fail over", func() error {
		reply, err := eu.Dig("udp", "db.query.consul.", dns.TypeA)
		return cmp.Or(err, Contains(fmt.Sprint(reply), us.Address))
	})
	t.Logf("both reached the peer after %s", time.Since(died))

	open := app.mustDial(t, firstUpstream+":80")
	eu.Muster("peering", "delete", "us")
	awaitClosed(t, open)
}
