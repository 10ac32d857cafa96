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
