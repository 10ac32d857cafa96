//go:build interop

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster-cluster/muster/api"
)

func TestTerraformStateAndSchedulesOfTheLastReleaseKeepTheirMeaning(t *testing.T) {
	t.Parallel()
	released := buildReleased(t)
	a := startServers(t, 1, withBinary(released))[0]
	a.awaitWorker()
	a.muster("kv", "put", "app/password", "swordfish")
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
		resource "muster_keys" "app" { prefix = "app/" }`, idleStandIn.hcl()))
	install := func(binary string) {
		installer := m.invocation
		installer.Binary = binary
		installer.ok(t, "terraform", "install")
		must(t, os.Remove(filepath.Join(m.dir, ".terraform.lock.hcl")))
		must(t, os.RemoveAll(filepath.Join(m.dir, ".terraform")))
		m.tofu("init")
	}
	install(released)
	m.tofu("import", "muster_keys.app", "app/")
	m.apply()

	install(musterBinary)
	must(t, contains(m.refuses("plan"), "has two readings", "is ambiguous"))
	m.edit("* * * *", "* * * ?")
	m.edit("512m", "512MB")
	m.wantsNothing()

	a.Exec.Binary = musterBinary
	a.restart()
	leaderOf(t, a)
	m.wantsNothing()
	a.muster("restart", "-wait", "tick")
	m.apply()
	m.wantsNothing()
	tick, _, err := a.api().Application(t.Context(), "tick", api.Query{})
	must(t, err)
	must(t, equal(tick.Schedule.Cron+" at "+tick.NextRun.UTC().Format("04:05"), "30 4 * * * * at 04:30"))
	defined, _, err := a.api().Definition(t.Context(), "tick", api.Query{})
	must(t, err)
	_, err = a.api().ApplyWorkload(t.Context(), api.Workload{Specs: []api.Spec{defined.Spec}})
	must(t, err)
	must(t, a.holdsKey("app/password", "swordfish"))
}
