package catalog

import (
	"cmp"
	"fmt"
	"os/exec"
	"syscall"
	"testing"
	"time"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// awaitGrandchild returns the process ID that stubborn prints.
func awaitGrandchild(t *testing.T, p *Process) (pid int) {
	t.Helper()
	Eventually(t, "the command's child to run", func() error {
		_, err := fmt.Sscanln(p.Output(), &pid)
		return err
	})
	return pid
}

func TestAKilledLockLeavesNothingRunning(t *testing.T) {
	t.Parallel()
	holder := StartDev(t, WithoutWork).Background(append([]string{"lock", "-shell=false", "one", "sh", "-c", `"$@" & wait`, "sh"}, stubborn.Argv()...)...)
	pid := awaitGrandchild(t, holder)
	holder.Signal(syscall.SIGKILL)
	Eventually(t, "the command's child to end", func() error { return Equal(ProcessRuns(pid), false) })
}

// A lock that is suspended keeps its guard's input open, and sends nothing more.
func TestTheGuardOfASilentLockEndsTheCommand(t *testing.T) {
	t.Parallel()
	command := Invocation{Binary: "sh"}.Start(t, append([]string{"-c", `"$@" & wait`, "sh"}, stubborn.Argv()...)...)
	pid := awaitGrandchild(t, command)
	group, err := syscall.Getpgid(pid)
	Must(t, cmp.Or(err, Equal(group, command.Cmd.Process.Pid)))

	guard := exec.CommandContext(t.Context(), MusterBinary, "guard")
	orders, err := guard.StdinPipe()
	Must(t, cmp.Or(err, guard.Start()))
	fmt.Fprintln(orders, group, int64(time.Hour))
	fmt.Fprintln(orders, group, int64(time.Millisecond))
	Eventually(t, "the command's child to end", func() error { return Equal(ProcessRuns(pid), false) })
	Must(t, guard.Wait())
}

func TestALockEndsWhatHasLeftItsCommandsGroup(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, WithoutWork)
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		argv := []string{"lock", "-shell=false", "-timeout", "50ms", signal.String(), "sh", "-c", `setsid timeout 60 "$@" & wait`, "sh"}
		holder := dev.Background(append(argv, stubborn.Argv()...)...)
		pid := awaitGrandchild(t, holder)
		holder.Signal(signal)
		Eventually(t, "the command's child to end", func() error { return Equal(ProcessRuns(pid), false) })
	}

	// The FIFO lets the script go on only once its child has left the group.
	const script = `mkfifo "$1"; setsid sh -c 'echo $$ >"$0"; exec env -i sleep 60' "$1" & cat "$1"; `
	killed := awaitGrandchild(t, dev.Background("lock", "-shell=false", "crashed", "sh", "-c", script+"kill -9 $$", "sh", "crashed"))
	Eventually(t, "what a killed command started to end", func() error { return Equal(ProcessRuns(killed), false) })
	holder := dev.Background("lock", "-shell=false", "ended", "sh", "-c", script, "sh", "ended")
	daemon := awaitGrandchild(t, holder)
	Must(t, cmp.Or(Equal(holder.Wait().Code, 0), Equal(ProcessRuns(daemon), true), syscall.Kill(daemon, syscall.SIGKILL)))
}
