//go:build interop

package terraform

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

const consulBackend = `terraform {
  backend "consul" { path = "states/app" }
}
`

func TestTerraformStateIsLocked(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	gate := filepath.Join(Sandbox(t), "gate")
	config := consulBackend + fmt.Sprintf(`resource "terraform_data" "step" {
	  connection { host = %q }
	  provisioner "muster" { command = ["sh", "-c", "echo at the gate; until [ -e %s ]; do sleep 0.1; done"] }
	}`, a.Name, gate)
	first, second := newModule(t, a, config), newModule(t, a, config)
	applying := first.Start(t, "apply", "-auto-approve")
	applying.AwaitOutput("(muster): at the gate")
	Must(t, Contains(second.refuses("apply", "-auto-approve"), "Error acquiring the state lock", "OperationTypeApply"))

	second.tofu("workspace", "new", "other")
	Must(t, Equal(second.plan(), map[string]string{"terraform_data.step": "create"}))
	Must(t, Contains(second.tofu("workspace", "list"), "default", "* other"))
	second.tofu("workspace", "select", "default")
	second.tofu("workspace", "delete", "other")

	waiting := second.Start(t, "apply", "-auto-approve", "-lock-timeout=5m")
	Invocation{Binary: "touch"}.OK(t, gate)
	Must(t, Contains(applying.Wait().Stdout, "1 added"))
	Must(t, Contains(waiting.Wait().Stdout, "0 added"))
}

func TestTerraformLargeStateOutlivesTheLeader(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithoutWork)
	leader := LeaderOf(t, servers...)
	m := newModule(t, Except(servers, leader)[0], consulBackend+`output "large" {
	  value     = file("large")
	  sensitive = true
	}`)
	var large strings.Builder
	for large.Len() < 2<<20 {
		large.WriteString(rand.Text())
	}
	m.write("large", large.String())
	m.apply()
	leader.Kill()
	LeaderOf(t, servers...)
	Must(t, Equal(m.tofu("output", "-raw", "large") == large.String(), true))
	m.write("large", large.String()+"more")
	m.apply()
	Must(t, Equal(m.tofu("output", "-raw", "large") == large.String()+"more", true))
}

func TestTerraformWritesKeysInFewTransactions(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	// The first value fits in no transaction, and the others in two.
	m := newModule(t, a, `resource "muster_keys" "many" {
	  prefix = "many/"
	  values = merge({ for i in range(200) : "k${i}" => "one" }, { big = format("%500000s", "one") })
	}`)
	writes := func(value string) int {
		entries, _, err := a.API().Tree(t.Context(), "many/", api.Query{})
		Must(t, err)
		Must(t, Equal(len(entries), 201))
		indexes := map[uint64]bool{}
		for _, entry := range entries {
			Must(t, Equal(strings.TrimSpace(string(entry.Value)), value))
			indexes[entry.ModifyIndex] = true
		}
		return len(indexes)
	}
	m.apply()
	Must(t, Equal(writes("one"), 3))
	m.edit(`"one"`, `"two"`)
	m.tofu("apply", "-auto-approve", "-refresh=false") // so the indexes are those that the writes told
	Must(t, Equal(writes("two"), 3))
	m.tofu("destroy", "-auto-approve")
	Must(t, Equal(a.Get("/v1/kv/many/?keys").Body, ""))

	m.write("main.tf", `resource "muster_keys" "none" { prefix = "none/" }`)
	Must(t, Contains(m.refuses("plan"), "values is required"))
}

func TestTerraformShowsNoSecret(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	m := newModule(t, a, `
		resource "muster_keys" "web" {
		  prefix = "web/"
		  values = { password = "swordfish" }
		}
		data "muster_keys" "web" { prefix = muster_keys.web.id }
		resource "muster_job" "once" {
		  name    = "once"
		  command = ["grep", "-q", "sword", "password"]
		  env     = { PASSWORD = "swordfish" }
		  file {
		    path    = "password"
		    content = "swordfish"
		  }
		}`)
	shown := m.apply() + m.tofu("show")
	m.wantsNothing()
	m.edit("swordfish", "swordfish2")
	shown += m.apply()
	Must(t, Contains(shown, "2 added", "2 changed", "(sensitive value)"))
	Must(t, Equal(strings.Contains(shown, "swordfish"), false))
}

func TestTerraformStateAndSchedulesOfTheLastReleaseKeepTheirMeaning(t *testing.T) {
	t.Parallel()
	released := BuildReleased(t)
	a := StartServers(t, 1, WithBinary(released))[0]
	a.AwaitWorker()
	a.Muster("kv", "put", "app/password", "swordfish")
	m := newModule(t, a, fmt.Sprintf(`
		resource "muster_job" "tick" {
		  name     = "tick"
		  command  = ["true"]
		  schedule = "30 4 * * * *"
		}
		resource "muster_fleet" "web" {
		  name    = "web"
		  command = %s
		  cpu     = 0.5
		  memory  = "512m"
		  env     = { A = "b" }
		}
		resource "muster_keys" "app" { prefix = "app/" }`, IdleStandIn.HCL()))
	install := func(binary string) {
		installer := m.Invocation
		installer.Binary = binary
		installer.OK(t, "terraform", "install")
		Must(t, os.Remove(filepath.Join(m.dir, ".terraform.lock.hcl")))
		Must(t, os.RemoveAll(filepath.Join(m.dir, ".terraform")))
		m.tofu("init")
	}
	install(released)
	m.tofu("import", "muster_keys.app", "app/")
	m.apply()

	install(MusterBinary)
	Must(t, Contains(m.refuses("plan"), "has two readings", "is ambiguous"))
	m.edit("* * * *", "* * * ?")
	m.edit("512m", "512MB")
	m.wantsNothing()

	a.Exec.Binary = MusterBinary
	a.Restart()
	LeaderOf(t, a)
	m.wantsNothing()
	a.Muster("restart", "-wait", "tick")
	m.apply()
	m.wantsNothing()
	tick, _, err := a.API().Application(t.Context(), "tick", api.Query{})
	Must(t, err)
	Must(t, Equal(tick.Schedule.Cron+" at "+tick.NextRun.UTC().Format("04:05"), "30 4 * * * * at 04:30"))
	defined, _, err := a.API().Definition(t.Context(), "tick", api.Query{})
	Must(t, err)
	_, err = a.API().ApplyWorkload(t.Context(), api.Workload{Specs: []api.Spec{defined.Spec}})
	Must(t, err)
	Must(t, a.HoldsKey("app/password", "swordfish"))
}
