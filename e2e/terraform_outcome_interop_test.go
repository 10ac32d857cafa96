//go:build interop

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
)

func TestTerraformFailsAFleetThatCrashes(t *testing.T) {
	t.Parallel()
	m := newModule(t, startDev(t), `resource "muster_fleet" "web" {
	  name    = "web"
	  command = ["sh", "-c", "exit 7"]
	}`)
	must(t, contains(m.refuses("apply", "-auto-approve"), "exit status 7"))
}

func TestTerraformRunsAFailedUpdateAgain(t *testing.T) {
	t.Parallel()
	a := startDev(t)
	gate := filepath.Join(openDir(t, sandbox(t), "shared"), "gate")
	m := newModule(t, a, `
		resource "muster_job" "migrate" {
		  name    = "migrate"
		  command = ["true"]
		}
		resource "terraform_data" "after" { input = muster_job.migrate.command }`)
	m.apply()
	m.edit(`["true"]`, fmt.Sprintf(`["test", "-e", %q]`, gate))
	for range 2 {
		must(t, contains(m.refuses("apply", "-auto-approve"), "exit status 1"))
		must(t, equal(len(m.plan()), 2))
	}
	must(t, os.WriteFile(gate, nil, 0o644))
	must(t, contains(m.apply(), "2 changed"))
	m.wantsNothing()
}

func TestTerraformWaitsAgainAfterATimeout(t *testing.T) {
	t.Parallel()
	a := startDev(t)
	m := newModule(t, a, fmt.Sprintf(`resource "muster_fleet" "web" {
	  name    = "web"
	  command = %s
	  timeout = "10m"
	}`, idleStandIn.hcl()))
	m.apply()
	m.edit(`timeout = "10m"`, "timeout = \"1s\"\ncpu = 1000")
	for range 2 {
		must(t, contains(m.refuses("apply", "-auto-approve"), "the timeout of 1s is over"))
	}
	m.edit("timeout = \"1s\"\ncpu = 1000", "")
	m.apply()
	m.wantsNothing()
}

func TestTerraformRemovesAnImportedSecretOnceItWasGiven(t *testing.T) {
	t.Parallel()
	a := startDev(t)
	a.muster("apply", writeWorkload(t, "fleet \"web\" {\ncommand = %s\nenv { A = \"b\" }\nfile \"f\" { content = \"kept\" }\n}", idleStandIn.hcl()))
	m := newModule(t, a, fmt.Sprintf(`resource "muster_fleet" "web" {
	  name    = "web"
	  command = %s
	  env     = { A = "b" }
	  file { path = "f" }
	}`, idleStandIn.hcl()))
	m.tofu("import", "muster_fleet.web", "web")
	m.apply()
	m.wantsNothing()
	m.edit(`env     = { A = "b" }`, "")
	must(t, equal(m.plan(), map[string]string{"muster_fleet.web": "[env env_versions]"}))
	m.apply()
	m.wantsNothing()
	web, _, err := a.api().Application(t.Context(), "web", api.Query{})
	must(t, err)
	must(t, equal(fmt.Sprint(web.Revision, web.Template.Env, web.Template.Files[0].Content), "2 map[]kept"))
}

func TestTerraformNamesTheSecretThatChanges(t *testing.T) {
	t.Parallel()
	a := startDev(t)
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
	must(t, contains(shown, `"key17" = 1 -> 2`, `"PASSWORD" = 1 -> 2`))
	must(t, equal(strings.Contains(shown, "swordfish") || strings.Contains(shown, "key18") || strings.Contains(shown, "STAYS"), false))
	m.apply()
	a.muster("kv", "put", "many/key3", "outside")
	a.muster("kv", "delete", "many/key4")
	must(t, contains(strings.Join(strings.Fields(m.tofu("plan")), " "), `"key3" = 1 -> 2`, `+ "key4" = 1`))
}

func TestTerraformInstallSaysWhoseHostItTakes(t *testing.T) {
	t.Parallel()
	m := newModule(t, startDev(t, withoutWork), "")
	path := openDir(t, sandbox(t), "path")
	must(t, os.Symlink(m.Binary, filepath.Join(path, "tofu")))
	said := invocation{}.withEnv("PATH="+path, "HOME="+path).ok(t, "terraform", "install")
	must(t, contains(said, "tofu looks for providers under", "terraform is not on PATH"))
}

func TestTerraformRefusesWhatAnAgentWouldUndo(t *testing.T) {
	t.Parallel()
	a := startDev(t, withoutWork)
	m := newModule(t, a, fmt.Sprintf(`resource "muster_service" "db" {
	  name = "db"
	  node = %q
	}`, a.Name))
	must(t, contains(m.refuses("apply", "-auto-approve"), "agent"))
}
