package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

var parentStandIn = declareStandIn("name-parent", func([]string) error {
	return standIns[string(idleStandIn)]([]string{strconv.Itoa(os.Getppid())})
})

func TestAnUpgradeKeepsTheOldKeeperUntilItIsEmpty(t *testing.T) {
	t.Parallel()
	binary := filepath.Join(openDir(t, sandbox(t), "bin"), "muster")
	// The copy is made by another process, since a fork of this one could hold it open for writing.
	replace := func() { invocation{Binary: standInBinary}.ok(t, copyStandIn.argv(musterBinary, binary)[1:]...) }
	replace()
	a := startServers(t, 1, withBinary(binary))[0]
	keeperOf := func(name string) (pid int) {
		a.muster("apply", writeWorkload(t, `fleet %q { command = %s }`, name, parentStandIn.hcl()))
		eventually(t, "its parent", func() (err error) {
			pid, err = strconv.Atoi(strings.TrimSpace(a.try("logs", name).Stdout))
			return err
		})
		return pid
	}
	old, before := keeperOf("old"), a.awaitReady("old", 1)[0]
	replace()
	a.restart()
	if leaderOf(t, a); keeperOf("new") == old {
		t.Fatal("the old keeper has started a new container")
	}
	must(t, equal(a.awaitReady("old", 1)[0].Process, before.Process))
	a.muster("stop", "old")
	eventually(t, "the old keeper to exit", func() error { return equal(processRuns(old), false) })
	a.awaitReady("old", 0)
	containers, err := a.containers("old")
	must(t, cmp.Or(err, equal(containers[0].Process.Exit.Code, 143)))
}

var copyStandIn = declareStandIn("replace-file", func(args []string) error {
	return cmp.Or(os.WriteFile(args[1]+".new", []byte(readText(args[0])), 0o755), os.Rename(args[1]+".new", args[1]))
})
