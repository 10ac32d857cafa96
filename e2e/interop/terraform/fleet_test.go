//go:build interop

package terraform

import (
	"fmt"
	"os"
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

func TestTerraformFailsAFleetThatCrashes(t *testing.T) {
	t.Parallel()
	m := newModule(t, StartDev(t), `resource "muster_fleet" "web" {
	  name    = "web"
	  command = ["sh", "-c", "exit 7"]
	}`)
	Must(t, Contains(m.refuses("apply", "-auto-approve"), "exit status 7"))
}

func TestTerraformRunsAFailedUpdateAgain(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	gate := filepath.Join(OpenDir(t, Sandbox(t), "shared"), "gate")
	m := newModule(t, a, `
		resource "muster_job" "migrate" {
		  name    = "migrate"
		  command = ["true"]
		}
		resource "terraform_data" "after" { input = muster_job.migrate.command }`)
	m.apply()
	m.edit(`["true"]`, fmt.Sprintf(`["test", "-e", %q]`, gate))
	for range 2 {
		Must(t, Contains(m.refuses("apply", "-auto-approve"), "exit status 1"))
		Must(t, Equal(len(m.plan()), 2))
	}
	Must(t, os.WriteFile(gate, nil, 0o644))
	Must(t, Contains(m.apply(), "2 changed"))
	m.wantsNothing()
}

func TestTerraformWaitsAgainAfterATimeout(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	m := newModule(t, a, fmt.Sprintf(`resource "muster_fleet" "web" {
	  name    = "web"
	  command = %s
	  timeout = "10m"
	}`, IdleStandIn.HCL()))
	m.apply()
	m.edit(`timeout = "10m"`, "timeout = \"1s\"\ncpu = 1000")
	for range 2 {
		Must(t, Contains(m.refuses("apply", "-auto-approve"), "the timeout of 1s is over"))
	}
	m.edit("timeout = \"1s\"\ncpu = 1000", "")
	m.apply()
	m.wantsNothing()
}

func TestTerraformRemovesAnImportedSecretOnceItWasGiven(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	a.Muster("apply", WriteWorkload(t, "fleet \"web\" {\ncommand = %s\nenv { A = \"b\" }\nfile \"f\" { content = \"kept\" }\n}", IdleStandIn.HCL()))
	m := newModule(t, a, fmt.Sprintf(`resource "muster_fleet" "web" {
	  name    = "web"
	  command = %s
	  env     = { A = "b" }
	  file { path = "f" }
	}`, IdleStandIn.HCL()))
	m.tofu("import", "muster_fleet.web", "web")
	m.apply()
	m.wantsNothing()
	m.edit(`env     = { A = "b" }`, "")
	Must(t, Equal(m.plan(), map[string]string{"muster_fleet.web": "[env env_versions]"}))
	m.apply()
	m.wantsNothing()
	web, _, err := a.API().Application(t.Context(), "web", api.Query{})
	Must(t, err)
	Must(t, Equal(fmt.Sprint(web.Revision, web.Template.Env, web.Template.Files[0].Content), "2 map[]kept"))
}

func TestTerraformNamesTheSecretThatChanges(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	m := newModule(t, a, `
		resource "muster_keys" "many" {
		  prefix = "many/"
		  values = merge({ for i in range(50) : "key${i}" => "same" }, { key17 = "swordfish" })
		}
		resource "muster_job" "once" {
		  name    = "once"
		  command = ["true"]
		  env     = { STAYS = "same", PASSWORD = "swordfish" }
		}`)
	m.apply()
	m.edit("swordfish", "swordfish2")
	shown := strings.Join(strings.Fields(m.tofu("plan")), " ")
	Must(t, Contains(shown, `"key17" = 1 -> 2`, `"PASSWORD" = 1 -> 2`))
	Must(t, Equal(strings.Contains(shown, "swordfish") || strings.Contains(shown, "key18") || strings.Contains(shown, "STAYS"), false))
	m.apply()
	a.Muster("kv", "put", "many/key3", "outside")
	a.Muster("kv", "delete", "many/key4")
	Must(t, Contains(strings.Join(strings.Fields(m.tofu("plan")), " "), `"key3" = 1 -> 2`, `+ "key4" = 1`))
}

func TestTerraformInstallSaysWhoseHostItTakes(t *testing.T) {
	t.Parallel()
	m := newModule(t, StartDev(t, WithoutWork), "")
	path := OpenDir(t, Sandbox(t), "path")
	Must(t, os.Symlink(m.Binary, filepath.Join(path, "tofu")))
	said := Invocation{}.WithEnv("PATH="+path, "HOME="+path).OK(t, "terraform", "install")
	Must(t, Contains(said, "tofu looks for providers under", "terraform is not on PATH"))
}

func TestTerraformRefusesWhatAnAgentWouldUndo(t *testing.T) {
	t.Parallel()
	a := StartDev(t, WithoutWork)
	m := newModule(t, a, fmt.Sprintf(`resource "muster_service" "db" {
	  name = "db"
	  node = %q
	}`, a.Name))
	Must(t, Contains(m.refuses("apply", "-auto-approve"), "agent"))
}
