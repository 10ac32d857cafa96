//go:build slow

package work

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestApplyFailsForAFleetThatCrashesAndTriesItAgain(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	Must(t, Contains(dev.Refuses("apply", WriteWorkload(t, `fleet "doomed" { command = ["sh", "-c", "exit 7"] }`)), "exit status 7", "muster why doomed"))
	Must(t, Contains(dev.Muster("status", "doomed"), "failing", " restarts, in a crash loop"))

	dir := filepath.Join(OpenDir(t, Sandbox(t), "parent"), "missing")
	file := WriteWorkload(t, `fleet "needy" { command = ["sh", "-c", "cd %s && exec sleep 600"] }`, dir)
	dev.Refuses("apply", file)
	Must(t, os.Mkdir(dir, 0o755))
	Must(t, Contains(dev.Muster("apply", file), "unchanged", "1 of 1 ready"))
	Must(t, Contains(dev.Refuses("apply", WriteWorkload(t, `fleet "needy" { command = ["false"] }`)), "revision 2 was rolled back to 1"))
}

func TestApplyingAFailedRevisionAgainDoesNotPassBetweenItsCrashes(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	file := WriteWorkload(t, "fleet \"slow\" {\ncommand = [\"sh\", \"-c\", \"sleep 0.3; exit 1\"]\n%s\n}", Updating())
	dev.Muster("apply", "-detach", file)
	Eventually(t, "the verdict", func() error { return Contains(dev.Muster("status", "slow"), "slow: failing", "failed 3 times") })
	Must(t, Contains(dev.Refuses("apply", file), "exit status 1"))
}

func TestAReleaseThatCrashesLaterIsRolledBack(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	signal := filepath.Join(OpenDir(t, Sandbox(t), "signal"), "crash")
	release := func(script string) string {
		return WriteWorkload(t, "fleet \"web\" {\ncommand = [\"sh\", \"-c\", %q]\ncount = 2\nenv_kv = { MODE = \"mode\" }\n%s\n}", script, Updating())
	}
	dev.Muster("kv", "put", "mode", "old")
	dev.Muster("apply", release("exec sleep 600"))
	dev.Muster("kv", "put", "mode", "new")
	dev.Muster("apply", release("until [ -e "+signal+" ]; do sleep 0.05; done; exit 8"))
	Must(t, Contains(dev.Muster("status", "web"), "ready", "Probation"))

	Must(t, os.WriteFile(signal, nil, 0o644))
	Eventually(t, "the rollback", func() error {
		return Contains(dev.Muster("status", "web"), "web: ready", "revision 2 was rolled back to 1", "exit status 8", `the old value of ["mode"]`)
	})
	Must(t, Equal(RevisionsOf(dev.AwaitReady("web", 2)), []int{3, 3}))
	Must(t, Contains(dev.Refuses("rollback", "web"), "no earlier revision"))
	Must(t, Contains(dev.Refuses("rollback", "-to", "2", "-expect", "2", "web"), "at revision 3, not 2"))
	Must(t, Contains(dev.Refuses("promote", "-expect", "2", "web"), "at revision 3, not 2"))
	Must(t, Contains(dev.Put("/v1/application/web/promote?revision=3", "").Body, `no parameter "revision"; its own are expect`))
}

func TestAJobIsNotGivenAPortThatAnotherProgramHas(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, WithFlags("-port-range", "22000-22001"))
	taken, err := net.Listen("tcp", net.JoinHostPort(dev.Address, "22000"))
	Must(t, err)
	defer taken.Close()
	dev.Muster("apply", WriteWorkload(t, `job "serve" {
		command = ["sh", "-c", "echo $MUSTER_HOSTPORT_HTTP $MUSTER_HTTP_ADDR $(MUSTER_TOKEN)"]
		env     = { MUSTER_HTTP_ADDR = "there", MUSTER_TOKEN = "mine" }
		port "http" {}
	}`))
	Must(t, Contains(dev.Muster("logs", "serve"), dev.Address+":22001 there mine\n"))
	Must(t, Contains(dev.Muster("status", "serve"), "another program has its port, 22000"))
	Must(t, Contains(dev.Refuses("apply", WriteWorkload(t, "fleet \"fixed\" {\ncommand = [\"sleep\", \"600\"]\nport \"http\" { static = 22000 }\n}")), "which is its static port"))
}
