//go:build interop

package terraform

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestTerraformDestroyHonoursHeldContainers(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	m := newModule(t, a, fmt.Sprintf(`resource "muster_fleet" "arena" {
	  name    = "arena"
	  command = %s
	  labels  = { v = "one" }
	  timeout = "10m"
	  buffer { ready = 1 }
	}`, IdleStandIn.HCL()))
	m.apply()
	held := a.Claim("arena", api.ClaimRequest{})
	a.AwaitReady("arena", 2)
	m.wantsNothing()
	m.edit(`"one"`, `"two"`)
	m.apply()
	app, _, err := a.API().Application(t.Context(), "arena", api.Query{})
	Must(t, err)
	Must(t, Equal(app.Count, 2))

	m.edit(`"10m"`, `"2s"`)
	m.apply()
	Must(t, Contains(m.refuses("destroy", "-auto-approve"), held.ID+" on node "+a.Name+" is held", "force_destroy"))
	pid := a.AwaitContainer(held.ID, "to drain", IsDraining).Process.PID
	Must(t, Equal(ProcessRuns(pid), true))
	Must(t, Equal(m.plan(), map[string]string{"muster_fleet.arena": "[stopped]"}))
	Must(t, Contains(m.refuses("apply", "-auto-approve"), held.ID+" on node "+a.Name+" is held"))
	Must(t, Equal(ProcessRuns(pid), true))

	m.edit(`timeout = "2s"`, `force_destroy = true`)
	m.apply()
	a.AwaitReady("arena", 1)
	m.wantsNothing()
	m.tofu("destroy", "-auto-approve")
	Must(t, Equal(ProcessRuns(pid), false))
}

func TestTerraformFollowsRollouts(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	m := newModule(t, a, fmt.Sprintf(`resource "muster_fleet" "web" {
	  name     = "web"
	  replicas = 2
	  command  = %s
	  update { canaries = 1 }
	}`, IdleStandIn.HCL("one")))
	m.apply()
	m.edit(`"one"`, `"two"`)
	m.apply()
	m.wantsNothing()
	// Nothing listens on the port, so this revision is never ready.
	m.edit(`update { canaries = 1 }`, "update { deadline = \"2s\" }\nport { name = \"http\" }\ncheck { name = \"up\" }")
	Must(t, Contains(m.refuses("apply", "-auto-approve"), "was rolled back"))
	Must(t, Contains(m.plan()["muster_fleet.web"], "check", "port"))
}

func TestTerraformImportsEveryShapeOfSetting(t *testing.T) {
	t.Parallel()
	keys := Keygen(t)
	a := StartDev(t, WithKeys(keys))
	a.Muster("apply", "-detach", WriteWorkload(t, `
		queue "split" {
		  guarantee = { cpu = "12.5%%", memory = "40%%" }
		  max       = "80%%"
		}
		fleet "arena" {
		  sdk       = "agones"
		  command   = ["arena", "$${HOME}"]
		  env       = { MAP = "dust" }
		  cpu       = 0.3
		  memory    = "1234567 B"
		  resources = { gpu = 1 }
		  constraint "zone" { in = ["a"] }
		  port "game" { protocol = "udp" }
		  file "motd" { content = "hello\n" }
		  counter "players" { capacity = 0 }
		  list "rooms" { values = ["a"] }
		  health { period = "9s" }
		  buffer {
		    ready = "25%%"
		    max   = 9
		  }
		  update { strategy = "recreate" }
		}`))
	m := newModule(t, a, fmt.Sprintf(`
		provider "muster" {
		  address    = %q
		  token_file = %q
		  ca_file    = %q
		}
		import {
		  to = muster_queue.split
		  id = "split"
		}
		import {
		  to = muster_queue.default
		  id = "default"
		}
		import {
		  to = muster_fleet.arena
		  id = "arena"
		}`, a.HTTPSAddr(), keys.Path("admin.token"), keys.Path("ca.pem")))
	m.Invocation = m.WithEnv("MUSTER_TOKEN=wrong")
	m.wantsNothing("-generate-config-out=generated.tf")
	Must(t, Contains(ReadText(filepath.Join(m.dir, "generated.tf")), `"12.5%"`, `"1234567 B"`, "capacity = 0", `"recreate"`, `"9s"`))
	m.apply()
	m.wantsNothing()
	// The generated configuration lacks the secrets, and an update keeps them.
	m.write("generated.tf", strings.Replace(ReadText(filepath.Join(m.dir, "generated.tf")), `"9s"`, `"8s"`, 1))
	m.write("main_override.tf", `resource "muster_fleet" "arena" { detach = true }`)
	Must(t, Contains(m.apply(), "1 changed"))
	m.wantsNothing()
	defined, _, err := a.API().Definition(t.Context(), "arena", api.Query{})
	Must(t, err)
	Must(t, Equal(defined.Spec.Template.Env["MAP"]+" "+defined.Spec.Template.Files[0].Content, "dust hello\n"))
}
