//go:build interop

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
)

func TestTerraformDestroyHonoursHeldContainers(t *testing.T) {
	t.Parallel()
	a := startDev(t)
	m := newModule(t, a, fmt.Sprintf(`resource "muster_fleet" "arena" {
	  name    = "arena"
	  command = %s
	  labels  = { v = "one" }
	  timeout = "10m"
	  buffer { ready = 1 }
	}`, idleStandIn.hcl()))
	m.apply()
	held := a.claim("arena", api.ClaimRequest{})
	a.awaitReady("arena", 2)
	m.wantsNothing()
	m.edit(`"one"`, `"two"`)
	m.apply()
	app, _, err := a.api().Application(t.Context(), "arena", api.Query{})
	must(t, err)
	must(t, equal(app.Count, 2))

	m.edit(`"10m"`, `"2s"`)
	m.apply()
	must(t, contains(m.refuses("destroy", "-auto-approve"), held.ID+" on node "+a.Name+" is held", "force_destroy"))
	pid := a.awaitContainer(held.ID, "to drain", isDraining).Process.PID
	must(t, equal(processRuns(pid), true))
	must(t, equal(m.plan(), map[string]string{"muster_fleet.arena": "[stopped]"}))
	must(t, contains(m.refuses("apply", "-auto-approve"), held.ID+" on node "+a.Name+" is held"))
	must(t, equal(processRuns(pid), true))

	m.edit(`timeout = "2s"`, `force_destroy = true`)
	m.apply()
	a.awaitReady("arena", 1)
	m.wantsNothing()
	m.tofu("destroy", "-auto-approve")
	must(t, equal(processRuns(pid), false))
}

func TestTerraformFollowsRollouts(t *testing.T) {
	t.Parallel()
	a := startDev(t)
	m := newModule(t, a, fmt.Sprintf(`resource "muster_fleet" "web" {
	  name     = "web"
	  replicas = 2
	  command  = %s
	  update { canaries = 1 }
	}`, idleStandIn.hcl("one")))
	m.apply()
	m.edit(`"one"`, `"two"`)
	m.apply()
	m.wantsNothing()
	// Nothing listens on the port, so this revision is never ready.
	m.edit(`update { canaries = 1 }`, "update { deadline = \"2s\" }\nport { name = \"http\" }\ncheck { name = \"up\" }")
	must(t, contains(m.refuses("apply", "-auto-approve"), "was rolled back"))
	must(t, contains(m.plan()["muster_fleet.web"], "check", "port"))
}

func TestTerraformImportsEveryShapeOfSetting(t *testing.T) {
	t.Parallel()
	keys := keygen(t)
	a := startDev(t, withKeys(keys))
	a.muster("apply", "-detach", writeWorkload(t, `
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
		}`, a.httpsAddr(), keys.path("admin.token"), keys.path("ca.pem")))
	m.invocation = m.withEnv("MUSTER_TOKEN=wrong")
	m.wantsNothing("-generate-config-out=generated.tf")
	must(t, contains(readText(filepath.Join(m.dir, "generated.tf")), `"12.5%"`, `"1234567 B"`, "capacity = 0", `"recreate"`, `"9s"`))
	m.apply()
	m.wantsNothing()
	// The generated configuration lacks the secrets, and an update keeps them.
	m.write("generated.tf", strings.Replace(readText(filepath.Join(m.dir, "generated.tf")), `"9s"`, `"8s"`, 1))
	m.write("main_override.tf", `resource "muster_fleet" "arena" { detach = true }`)
	must(t, contains(m.apply(), "1 changed"))
	m.wantsNothing()
	defined, _, err := a.api().Definition(t.Context(), "arena", api.Query{})
	must(t, err)
	must(t, equal(defined.Spec.Template.Env["MAP"]+" "+defined.Spec.Template.Files[0].Content, "dust hello\n"))
}
