package games

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

var parentStandIn = DeclareStandIn("name-parent", func([]string) error {
	return StandIns[string(IdleStandIn)]([]string{strconv.Itoa(os.Getppid())})
})

func TestAnUpgradeKeepsTheOldKeeperUntilItIsEmpty(t *testing.T) {
	t.Parallel()
	binary := filepath.Join(OpenDir(t, Sandbox(t), "bin"), "muster")
	// The copy is made by another process, since a fork of this one could hold it open for writing.
	replace := func() { Invocation{Binary: StandInBinary}.OK(t, copyStandIn.Argv(MusterBinary, binary)[1:]...) }
	replace()
	a := StartServers(t, 1, WithBinary(binary))[0]
	keeperOf := func(name string) (pid int) {
		a.Muster("apply", WriteWorkload(t, `fleet %q { command = %s }`, name, parentStandIn.HCL()))
		Eventually(t, "its parent", func() (err error) {
			pid, err = strconv.Atoi(strings.TrimSpace(a.Try("logs", name).Stdout))
			return err
		})
		return pid
	}
	old, before := keeperOf("old"), a.AwaitReady("old", 1)[0]
	replace()
	a.Restart()
	if LeaderOf(t, a); keeperOf("new") == old {
		t.Fatal("the old keeper has started a new container")
	}
	Must(t, Equal(a.AwaitReady("old", 1)[0].Process, before.Process))
	a.Muster("stop", "old")
	Eventually(t, "the old keeper to exit", func() error { return Equal(ProcessRuns(old), false) })
	a.AwaitReady("old", 0)
	containers, err := a.Containers("old")
	Must(t, cmp.Or(err, Equal(containers[0].Process.Exit.Code, 143)))
}

var copyStandIn = DeclareStandIn("replace-file", func(args []string) error {
	return cmp.Or(os.WriteFile(args[1]+".new", []byte(ReadText(args[0])), 0o755), os.Rename(args[1]+".new", args[1]))
})
