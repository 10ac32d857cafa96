package apps

import (
	"cmp"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func awaitScreen(t *testing.T, term *Terminal, text string) {
	t.Helper()
	Eventually(t, text+" on the screen", func() error { return Contains(term.Screen(), text) })
}

// useShell types into a shell on a terminal that it resizes, interrupts a command there, and has it exit with status 3.
func useShell(t *testing.T, a *Agent, args string) {
	t.Helper()
	term := OpenTerminal(t, []string{"MUSTER_HTTP_ADDR=" + a.HTTPAddr()}, "sh", "-c", "stty rows 30 cols 100; muster "+args+"; echo status $?; stty -a")
	press := func(keys string) {
		_, err := term.WriteString(keys)
		Must(t, err)
	}
	press("echo size `stty size` on $TERM\n")
	awaitScreen(t, term, "size 30 100 on xterm")
	Must(t, unix.IoctlSetWinsize(int(term.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 40, Col: 120}))
	press("until [ \"`stty size`\" = '40 120' ]; do sleep 0.05; done; sh -c 'echo re$0; exec sleep 600' sized\n")
	awaitScreen(t, term, "resized")
	press("\x03")
	awaitScreen(t, term, "^C")
	press("exit 3\n")
	awaitScreen(t, term, "status 3")
	awaitScreen(t, term, " icanon")
}

func TestExecAndRunOnATerminal(t *testing.T) {
	t.Parallel()
	a := StartServers(t, 1, WithFlags("-work", "-resource=gpu:1"))[0]
	a.Muster("apply", WriteWorkload(t, "fleet \"web\" {\n%s}", shell("true"+idle)))
	useShell(t, a, "exec -t web -- sh")
	useShell(t, a, "run -it -resource gpu=1 -- sh")

	name := strings.TrimSpace(a.Muster("run", "-detach", "--", "echo", "by itself"))
	awaitOutput(t, a, []string{"logs", name}, "by itself")
}

func TestRestartAndStopOneContainer(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	a.Muster("apply", "-detach", WriteWorkload(t, `
		fleet "web" {
			count          = 2
			shutdown_delay = "0s"
			port "http" {}
			%s
		}
		job "bake" {
			retries = 5
			%[1]s
		}`, shell("true"+idle)))
	before := a.AwaitReady("web", 2)
	for range 2 {
		a.Muster("restart", a.AwaitReady("web", 2)[1].ID)
	}
	after := a.AwaitReady("web", 2)
	Must(t, cmp.Or(Equal(after[0].ID, before[0].ID), Equal(after[1].ID != before[1].ID, true), Equal(after[1].Ports, before[1].Ports), Equal(after[1].Index, before[1].Index)))

	claim := a.Claim("web", api.ClaimRequest{})
	Must(t, Contains(a.Muster("stop", claim.ID), "once it is no longer held"))
	Must(t, Contains(a.Muster("stop", "-force", claim.ID), "stopped"))
	Must(t, Contains(a.Refuses("stop", claim.ID), "has ended already"))

	a.Muster("restart", a.AwaitReady("bake", 1)[0].ID)
	a.Muster("stop", a.AwaitReady("bake", 1)[0].ID)
	Must(t, Contains(a.Muster("why", "bake"), "job bake: failed", "somebody has stopped it"))
}
