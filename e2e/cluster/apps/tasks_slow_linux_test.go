//go:build slow

package apps

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/muster-cluster/muster/agent/node/keeper/keepertest"
	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func oneLine(script string) string { return strings.TrimSpace(shell(script)) }

func TestTasksRunInTheirOrderAndShareTheHome(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	a.Muster("apply", WriteWorkload(t, `job "match" {
		env = { WHO = "all" }
		init "one" { %s }
		init "two" {
			env = { WHO = "two" }
			%s
		}
		sidecar "ship" { %s }
		%s
		cleanup "upload" { %s }
	}`, oneLine("echo one $WHO >steps"), shell("echo two $WHO >>steps; echo said by two"),
		oneLine("trap 'echo ship stopped >>steps; exit' TERM; touch shipping; sleep 600 & wait"),
		shell("until [ -e shipping ]; do sleep 0.05; done; echo program >>steps"), oneLine("cat steps; echo code $MUSTER_EXIT_CODE $(MUSTER_EXIT_CODE)")))
	Must(t, Equal(a.Muster("logs", "-task", "upload", "match"), "one all\ntwo two\nprogram\nship stopped\ncode 0 0\n"))
	Must(t, Equal(a.Muster("logs", "-task", "two", "match"), "said by two\n"))
	Must(t, Contains(a.Refuses("logs", "-task", "uplod", "match"), `Did you mean "upload"?`))

	for name, test := range map[string]struct{ settings, failure, output string }{
		"init":    {fmt.Sprintf("init \"x\" { %s }\n%s", oneLine("echo no room; exit 4"), shell("echo ran")), "exit status 4 (init x failed)", "no room"},
		"cleanup": {fmt.Sprintf("cleanup \"x\" { %s }\n%s", oneLine("echo no bucket; exit 5"), shell("true")), "exit status 5 (cleanup x failed)", "no bucket"},
		"sidecar": {"sidecar \"x\" { command = [\"no-such-program\"] }\n" + shell("sleep 600"), `sidecar x failed: cannot run "no-such-program"`, ""},
		"slow":    {fmt.Sprintf("init \"x\" {\ntimeout = \"100ms\"\n%s}\n%s", shell("sleep 600"), shell("true")), "killed at its timeout of 100ms", ""},
	} {
		Must(t, Contains(a.Refuses("apply", WriteWorkload(t, "job %q {\n%s}", name, test.settings)), test.failure))
		Must(t, Contains(a.Muster("why", name), test.failure, test.output))
	}
	Must(t, Equal(a.Muster("logs", "init"), ""))
}

func TestASidecarIsStartedAgainAndNeverEndsAHeldContainer(t *testing.T) {
	t.Parallel()
	a := StartServers(t, 1, WithFlags("-work"))[0]
	a.Muster("apply", WriteWorkload(t, `fleet "game" {
		%s
		sidecar "ship" {
			memory = "32MiB"
			env    = { WHO = "ship" }
			%s
		}
		cleanup "upload" { %s }
	}`, shell("true"+idle), shell("echo begins; until [ -e quit ]; do sleep 0.05; done; rm quit; exit 7"), oneLine("echo uploads; until [ -e done ]; do sleep 0.05; done")))
	claim := a.Claim("game", api.ClaimRequest{})
	c := a.AwaitReady("game", 1)[0]
	Must(t, Equal(c.Resources.MemoryBytes, int64(288<<20)))
	a.Muster("exec", "game", "--", "touch", "quit")
	awaitWhy(t, a, "game", "sidecar ship ended with exit status 7, and runs again; 1 restart", "sidecar | begins")

	a.Restart()
	a.AwaitWorker()
	awaitOutput(t, a, []string{"exec", "-task", "ship", "game", "--", "sh", "-c", "echo I am $WHO"}, "I am ship")
	Must(t, Contains(a.Muster("usage", "game"), c.ID+" ship", "of 32 MiB", "of 256 MiB"))
	Must(t, Equal(a.AwaitReady("game", 1)[0].Process.PID, c.Process.PID))

	a.Muster("release", claim.ClaimID)
	awaitOutput(t, a, []string{"logs", "-task", "upload", c.ID}, "uploads")
	Must(t, Contains(a.Muster("status", "game"), "stopping"))
	a.Muster("exec", "-task", "upload", c.ID, "--", "touch", "done")
	Must(t, Equal(a.AwaitContainer(c.ID, "ended", IsEnded).Phase, api.PhaseStopped))
}

func TestTasksEndWithTheirContainerWhateverStopsIt(t *testing.T) {
	t.Parallel()
	a := StartServers(t, 1, WithFlags("-work"))[0]
	a.Muster("apply", "-detach", WriteWorkload(t, `
		fleet "warming" {
			init "warm" { command = ["sleep", "600"] }
			%s
		}
		fleet "shipping" {
			sidecar "ship" { command = ["sleep", "600"] }
			%[1]s
		}`, shell("true"+idle)))
	awaitWhy(t, a, "warming", "running its init step warm")
	shipping := a.AwaitReady("shipping", 1)[0]
	awaitOutput(t, a, []string{"usage", "shipping"}, "ship ")

	Must(t, syscall.Kill(keepertest.PID(a.DataDir+"/work"), syscall.SIGKILL))
	a.AwaitContainer(shipping.ID, "replaced", IsEnded)
	awaitOutput(t, a, []string{"status", "warming"}, "its keeper or its machine died before its program started", "running its init step warm")
	a.Muster("stop", "warming")
	a.Muster("stop", "shipping")
	Eventually(t, "all processes to end", func() error { return Equal(ProcessesIn(a.DataDir+"/work/containers"), nil) })
}
