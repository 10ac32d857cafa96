package keeper_test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/agent/node/keeper"
	"github.com/muster-cluster/muster/agent/node/keeper/keepertest"
	"github.com/muster-cluster/muster/agent/node/sandbox"
	"github.com/muster-cluster/muster/structs"
)

const printParent = "echo $PPID; "

// upgrade restarts the agent as another build.
func (n *node) upgrade(build string) {
	n.detach()
	n.store = n.store.AsBuild(build)
	n.attach()
}

func TestAnOldKeeperStaysUntilItsLastContainerEnds(t *testing.T) {
	n := newNode(t).attach()
	n.script("ends", printParent+untilReleased+"; exit 3")
	n.script("stopped", printParent+"exec sleep 600")
	n.upgrade("next")
	n.script("new", printParent+untilReleased+"; exit 4")
	old := n.printedPID("ends")
	if n.printedPID("new") == old || n.records["ends"].Process.Orphaned {
		t.Fatalf("the new container has keeper %d too, or the old one was adopted: %+v", old, n.records["ends"])
	}
	n.release("ends")
	n.wantExit("ends", 3, "")
	n.client.Order("stopped", structs.Orders{Stop: &structs.StopOrder{Grace: structs.Hour}})
	n.wantExit("stopped", 143, "SIGTERM")
	n.awaitGone("the old keeper", old)
	n.release("new")
	n.wantExit("new", 4, "")
}

func TestTheNewKeeperAdoptsADeadOldOnesContainers(t *testing.T) {
	n := newNode(t).attach()
	n.script("old", printParent+untilReleased)
	n.upgrade("next")
	n.script("new", printParent+untilReleased+"; exit 4")
	keepertest.Kill(t, n.printedPID("old"))
	if update, open := <-n.client.Updates(); open {
		t.Fatalf("got %+v, want the connection to end", update)
	}
	n.upgrade("next")
	if !n.records["old"].Process.Orphaned || n.records["new"].Process.Orphaned {
		t.Errorf("only the old container should be an orphan: %+v", n.records)
	}
	n.release("old")
	n.wantExit("old", structs.ExitUnknown, "outlived its keeper")
	n.release("new")
	n.wantExit("new", 4, "")
}

func TestALauncherWithoutOrdersExits(t *testing.T) {
	launcher, err := sandbox.Fork(&sandbox.Spec{}, os.Stdin, os.Stdout, os.Stderr)
	if err != nil {
		t.Fatal(err)
	}
	launcher.Close()
	process, _ := os.FindProcess(launcher.PID)
	if state, err := process.Wait(); err != nil || state.ExitCode() != sandbox.ExitCannotStart {
		t.Errorf("the launcher ended with %v, %v", state, err)
	}
}

func TestAKeeperKilledWhileStartingLosesNoProcess(t *testing.T) {
	const count = 40
	n := newNode(t).attach()
	for i := range count {
		n.launch(strconv.Itoa(i), "sh", "-c", "echo $$; exec sleep 600")
	}
	keepertest.Await(t, "a few starts", func() bool { _, err := os.Stat(n.store.Dir("5")); return err == nil })
	n.killKeeper()
	n.attach()
	for id := range n.records {
		n.client.Order(id, structs.Orders{Stop: &structs.StopOrder{}})
	}
	for i := range count {
		id := strconv.Itoa(i)
		if _, known := n.records[id]; known {
			n.await(id, func(r keeper.Record) bool { return r.Ended() })
		}
		if pid := strings.TrimSpace(n.stdout(id)); pid != "" && pid != fmt.Sprint(n.records[id].Process.PID) {
			t.Errorf("container %s ran as %s, and its record is %+v", id, pid, n.records[id])
		}
	}
}
