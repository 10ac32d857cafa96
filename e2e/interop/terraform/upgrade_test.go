//go:build interop

package terraform

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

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
