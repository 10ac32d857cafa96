//go:build root

package cluster

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/fsm"
)

// newSetting is something that the last release does not know. Give each one that is added a line in newSettings.
type newSetting struct {
	// file defines a thing named NAME, and shown is a pattern for what its route must then give.
	file, route, shown string
}

func newSettings(image, dir string) []newSetting {
	return []newSetting{
		{`fleet "NAME" {
			command = ` + IdleStandIn.HCL() + `
			disk    = "5MiB"
		}`, "/v1/application/NAME", `"DiskBytes":5242880`},
		{`fleet "NAME" {
			command = ` + IdleStandIn.HCL() + `
			autoscale {
				max = 1
				cpu = "70%"
			}
		}`, "/v1/application/NAME", `"CPU":"70%"`},
		{`fleet "NAME" {
			command           = ` + IdleStandIn.HCL() + `
			backfill_draining = true
			check "idle" {
				command   = ` + EchoStandIn.HCL() + `
				deletable = true
			}
		}`, "/v1/application/NAME", `"Deletable":true.*"BackfillDraining":true`},
		{`fleet "NAME" {
			command     = ` + IdleStandIn.HCL() + `
			export_to   = ["us"]
			claims_from = ["us"]
		}`, "/v1/application/NAME", `"ExportTo":\["us"\],"ClaimsFrom":\["us"\]`},
		{`queue "NAME" { max_grace = "7s" }`, "/v1/queues", `"Name":"NAME"[^}]*(}[^}]*){3}"MaxGrace":"7s"`},
		{`fleet "NAME" {
			command = ` + IdleStandIn.HCL() + `
			update { probation = "7s" }
		}`, "/v1/application/NAME", `"Probation":"7s"`},
		{fmt.Sprintf(`fleet "NAME" {
			%s
			mount "/data" {
				source = %q
				shared = true
			}
		}`, image, dir), "/v1/application/NAME", `"Shared":true`},
		{fmt.Sprintf(`fleet "NAME" {
			%s
			workdir      = "/"
			stop_signal  = "SIGINT"
			network      = "private"
			capabilities = ["-KILL"]
			port "web" { to = 80 }
			file "f" {
				content = "text"
				mode    = "0400"
			}
		}`, image), "/v1/application/NAME", `"Workdir":"/","StopSignal":"SIGINT","Network":"private".*"To":80.*"Mode":"0400".*"Capabilities":\["-KILL"\]`},
		{fmt.Sprintf(`fleet "NAME" {
			%s
			user = "7:7"
			file "/etc/f" { content = "text" }
		}`, image), "/v1/application/NAME", `"User":"7:7".*"Path":"/etc/f"`},
		{fmt.Sprintf(`fleet "NAME" {
			%s
			scratch = ["/cache"]
			volume "data" { path = "/data" }
		}`, image), "/v1/application/NAME", `"Volumes":\[{"Name":"data","Path":"/data"}\],"Scratch":\["/cache"\]`},
		{`fleet "NAME" {
			command = ` + IdleStandIn.HCL() + `
			init "first" { command = ["true"] }
			sidecar "beside" { command = ["sleep", "600"] }
			cleanup "last" { command = ["true"] }
		}`, "/v1/application/NAME", `"Inits":.*"first".*"Sidecars":.*"beside".*"Cleanups":.*"last"`},
		{`fleet "NAME" {
			command = ` + IdleStandIn.HCL() + `
			check "up" {
				command       = ["true"]
				restart_after = "7s"
			}
		}`, "/v1/application/NAME", `"Command":\["true"\].*"RestartAfter":"7s"`},
		{`fleet "NAME" {
			command = ` + IdleStandIn.HCL() + `
			after   = ["arena"]
		}`, "/v1/application/NAME/spec", `"After":\["arena"\]`},
		{`queue "NAME" {
			max_priority = 7
			pool         = { rack = "7" }
		}`, "/v1/queues", `"Name":"NAME"[^}]*(}[^}]*){3}"MaxPriority":7,"Pool":{"rack":"7"}`},
		{`job "NAME" {
			command = ` + IdleStandIn.HCL() + `
			gang    = true
		}`, "/v1/application/NAME", `"Gang":true`},
		{`job "NAME" {
			command    = ` + IdleStandIn.HCL() + `
			parameters = { RATE = "7" }
		}`, "/v1/application/NAME", `"Parameters":{"RATE":"7"}`},
		{`fleet "NAME" {
			command = ` + IdleStandIn.HCL() + `
			template "peers" { content = "{{ len nodes | minimum 1 }}" }
		}`, "/v1/application/NAME", `"Templates":\[{"Path":"peers"`},
		{`fleet "NAME" {
			command = ` + IdleStandIn.HCL() + `
			port "web" { allow = ["*"] }
			upstream "arena" { failover = ["us"] }
		}`, "/v1/application/NAME", `"Allow":\["\*"\].*"Upstreams":\[{"Name":"arena"[^}]*"Failover":\["us"\]`},
	}
}

func TestAnUpgradeInAnyOrderDropsAndRestartsNothing(t *testing.T) {
	released, random := BuildReleased(t), rand.New(rand.NewPCG(TestSeed(t), 0))
	archive, shared, sole := ArchiveOf(t, ShellImage(t)), OpenDir(t, Sandbox(t), "shared"), OpenDir(t, Sandbox(t), "sole")
	image := fmt.Sprintf("image = \"file://%s\"\ngrace = \"0s\"\n%s", archive, Script("sleep 600"))
	old := func(a *Agent) {
		a.Exec.Binary = released
		WithFlags("-allow-path", archive, "-allow-path", shared, "-allow-path", sole)(a)
	}
	servers := StartServers(t, 3, old)
	machines := append(slices.Clone(servers), StartClient(t, servers, old), StartClient(t, servers, old))
	via, oldCLI := servers[0], servers[0].Command()
	oldCLI.Binary = released
	for _, m := range machines {
		m.AwaitWorker()
	}
	oldCLI.OK(t, "apply", WitnessFleet(t, "arena", 5))
	oldCLI.OK(t, "apply", "-detach", WriteWorkload(t, `
		fleet "web" {
			count   = 5
			command = %s
			port "http" {}
			check "up" { http = "/" }
		}
		fleet "uploads" {
			count = 2
			%s
			mount "/data" { source = %q }
		}
		fleet "db" {
			%[2]s
			mount "/data" { source = %[4]q }
		}
		job "crunch" {
			count   = 5
			command = %s
		}`, WebStandIn.HCL(), image, shared, sole, IdleStandIn.HCL()))
	counts := map[string]int{"arena": 5, "web": 5, "uploads": 2, "db": 1, "crunch": 5}
	var applications []string
	for name, count := range counts {
		via.AwaitReady(name, count)
		applications = append(applications, name)
	}
	claim := via.Claim("arena", api.ClaimRequest{Key: "match"})
	game := machines[slices.IndexFunc(machines, func(m *Agent) bool { return m.Name == claim.Node })].WitnessOf(claim.ID, claim.Ports)
	var session struct{ ID string }
	Must(t, via.Put("/v1/session/create", `{"NodeChecks": []}`).Decode(&session))
	Must(t, Equal(via.Put("/v1/kv/lock?acquire="+session.ID, "mine").Body, "true"))
	before, err := via.LiveProcesses(applications...)
	Must(t, err)

	// A new setting is either stored whole or refused whole, whichever agent and leader it meets.
	var accepted []string
	submit := func(through *Agent, step int) (all bool) {
		all = true
		for i, setting := range newSettings(image, shared) {
			name := fmt.Sprintf("new-%d-%d-%s", step, i, through.Name)
			r := through.Try("apply", "-detach", WriteWorkload(t, "%s", named(setting.file, name)))
			if stored := through.Get(named(setting.route, name)); r.Code != 0 {
				all = false
				// The last release has words of its own for a new value of an old setting.
				said := strings.Replace(r.Stderr, `user: "7:7" is not the name or number of an account`, "upgrade", 1)
				Must(t, cmp.Or(Contains(said, "upgrade"), Equal(strings.Contains(stored.Body, `"`+name+`"`) && stored.Err == nil, false)))
			} else if Eventually(t, name+" to be shown whole", func() error {
				return shownByANewAgent(machines, named(setting.route, name), named(setting.shown, name))
			}); !strings.HasPrefix(setting.file, "queue") && !strings.Contains(setting.file, "parameters") {
				accepted = append(accepted, name)
			}
		}
		return all
	}
	for step, i := range random.Perm(len(machines)) {
		m := machines[i]
		t.Logf("upgrading machine %d, %s", i, m.Name)
		Must(t, Equal(m.Terminate().Code, 0))
		m.Exec.Binary = MusterBinary
		m.Start()
		for _, other := range machines {
			Eventually(t, other.Name+" to be ready", func() error { return other.Get("/v1/agent/ready").Err })
		}
		heir := Pick(random, servers...)
		heir.TakeLead(servers)
		submit(m, step)
		submit(Pick(random, Except(machines, m)...), step)
		Must(t, Equal(via.Claim("arena", api.ClaimRequest{Key: "match"}).ClaimID, claim.ClaimID))
		game.Undisturbed("Allocated", "the upgrade of "+m.Name)
	}

	snapshot := filepath.Join(Sandbox(t), "after.snap")
	Eventually(t, "the format to rise", func() error {
		via.Muster("snapshot", "save", snapshot)
		return Contains(via.Muster("snapshot", "inspect", snapshot), fmt.Sprint("Format   ", fsm.FormatVersion))
	})
	Must(t, Equal(submit(via, len(machines)), true))
	for _, name := range accepted {
		via.AwaitReady(name, 1)
	}
	Eventually(t, "the same processes", func() error {
		after, err := via.LiveProcesses(applications...)
		return cmp.Or(err, Equal(after, before))
	})
	Must(t, cmp.Or(Contains(via.Get("/v1/kv/lock").Body, session.ID), Contains(via.Get("/v1/application/uploads").Body, `"Shared":true`)))
	for _, m := range machines {
		Must(t, Equal(m.Exited(), false))
	}

	// The fleet of one has become the only writer of its directory, where it is.
	home := via.AwaitReady("db", 1)[0].Node
	oldCLI.OK(t, "restart", "db")
	Must(t, Equal(via.AwaitReady("db", 1)[0].Node, home))
	via.Muster("drain", "-detach", home)
	Eventually(t, "a reason", func() error { return Contains(via.Try("why", "db").Stdout, sole, "being drained") })
}

func named(text, name string) string { return strings.ReplaceAll(text, "NAME", name) }

func shownByANewAgent(machines []*Agent, route, pattern string) error {
	r := machines[slices.IndexFunc(machines, func(m *Agent) bool { return m.Exec.Binary == MusterBinary })].Get(route)
	if !regexp.MustCompile(pattern).MatchString(r.Body) {
		return fmt.Errorf("%s is missing from %s", pattern, r.Body)
	}
	return nil
}
