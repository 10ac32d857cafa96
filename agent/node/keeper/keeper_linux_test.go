package keeper_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster-cluster/muster/agent/node/keeper"
	"github.com/muster-cluster/muster/agent/node/keeper/keepertest"
	"github.com/muster-cluster/muster/agent/node/sandbox"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func TestRunsAProcessInItsOwnDirectory(t *testing.T) {
	n := newNode(t).attach()
	n.launch("a", "sh", "-c", "pwd -P; cat; echo oops >&2; exit 7")
	n.wantExit("a", 7, "")
	home, err := filepath.EvalSymlinks(n.store.Sandbox("a").Home())
	n.must(err)
	chunk, err := n.store.Output(&wire.LogQuery{Container: "a"})
	if err != nil || string(chunk.Stdout) != home+"\n" || string(chunk.Stderr) != "oops\n" {
		t.Errorf("output = %q and %q, %v", chunk.Stdout, chunk.Stderr, err)
	}
}

func TestAContainerInheritsOnlyThreeDescriptors(t *testing.T) {
	n := newNode(t).attach()
	n.launch("a", "sh", "-c", "ls /proc/$$/fd; true")
	n.wantExit("a", 0, "")
	if got := n.stdout("a"); got != "0\n1\n2\n" {
		t.Errorf("descriptors = %q", got)
	}
}

func TestProgramsThatCannotStart(t *testing.T) {
	n, bin := newNode(t).attach(), t.TempDir()
	n.must(os.WriteFile(bin+"/plain", []byte("#!/bin/sh\n"), 0o600))
	n.must(os.WriteFile(bin+"/garbled", []byte("what"), 0o700))
	n.must(os.WriteFile(bin+"/foreign", []byte("#!/no/such/interpreter\n"), 0o700))
	for id, tc := range map[string]struct {
		program string
		code    int
		message string
	}{
		"only in the keeper's PATH": {"sh", 127, "no such program in PATH (" + bin + ")"},
		"missing":                   {bin + "/missing", 127, "no such program"},
		"relative":                  {"./server", 127, "give its full path"},
		"missing interpreter":       {"foreign", 127, "interpreter"},
		"not executable":            {"plain", 126, "permission denied"},
		"not a program":             {"garbled", 126, "#!"},
		"directory":                 {bin, 126, "is a directory"},
		"../outside":                {"/bin/sh", 126, "cannot name a directory"},
	} {
		n.client.Start(&keeper.Launch{Spec: sandbox.Spec{Identity: structs.Identity{ID: id}, Argv: []string{tc.program}, Env: []string{"PATH=" + bin}}})
		if n.wantExit(id, tc.code, tc.message); n.records[id].Process.StartedAt != 0 {
			t.Errorf("%s has a start time", id)
		}
	}
}

func TestNeverStartsAnIDTwice(t *testing.T) {
	n := newNode(t).attach()
	pid := n.script("a", "echo once; "+untilReleased+"; exit 3")
	n.launch("a", "echo", "while live")
	n.await("a", func(r keeper.Record) bool { return r.Process.PID == pid })
	n.release("a")
	n.wantExit("a", 3, "")
	n.killKeeper()
	n.attach().launch("a", "echo", "under the next keeper")
	if n.wantExit("a", 3, ""); n.stdout("a") != "once\n" {
		t.Errorf("output = %q", n.stdout("a"))
	}
}

func TestManyShortContainers(t *testing.T) {
	n := newNode(t).attach()
	for i := range 100 {
		n.launch(strconv.Itoa(i), "sh", "-c", "exit "+strconv.Itoa(i))
	}
	for i := range 100 {
		n.wantExit(strconv.Itoa(i), i, "")
	}
}

func TestStopOrders(t *testing.T) {
	const delay, grace = 60 * structs.Millisecond, 40 * structs.Millisecond
	n := newNode(t).attach()
	n.script("plain", "echo; exec sleep 600")
	n.script("polite", "trap 'exit 5' TERM; echo; "+untilReleased)
	n.script("deaf", "trap '' TERM; echo; exec sleep 600")
	ordered := structs.TimeOf(time.Now())
	n.client.Order("plain", structs.Orders{Stop: &structs.StopOrder{Delay: delay, Grace: structs.Hour}})
	n.client.Order("plain", structs.Orders{Stop: &structs.StopOrder{Delay: structs.Hour, Grace: structs.Hour}})
	n.client.Order("polite", structs.Orders{Stop: &structs.StopOrder{Grace: structs.Hour}})
	n.client.Order("deaf", structs.Orders{Stop: &structs.StopOrder{Delay: delay, Grace: grace}})
	n.client.Order("unknown", structs.Orders{Stop: &structs.StopOrder{}})
	n.wantExit("plain", 143, "SIGTERM")
	n.wantExit("polite", 5, "")
	n.wantExit("deaf", 137, "still running 40ms after SIGTERM")
	for id, least := range map[string]structs.Duration{"plain": delay, "deaf": delay + grace} {
		if took := n.records[id].EndedAt.Sub(ordered); took < least {
			t.Errorf("%s ended after %s, before %s", id, took, least)
		}
	}
}

func TestALaterOrderHurriesAStop(t *testing.T) {
	n := newNode(t).attach()
	n.script("delayed", "echo; exec sleep 600")
	n.script("deaf", "trap 'echo term' TERM; echo; while :; do sleep 0.01; done")
	n.client.Order("delayed", structs.Orders{Stop: &structs.StopOrder{Delay: structs.Hour, Grace: structs.Hour}})
	n.client.Order("deaf", structs.Orders{Stop: &structs.StopOrder{Grace: structs.Hour}})
	keepertest.Await(t, "SIGTERM", func() bool { return strings.Contains(n.stdout("deaf"), "term") })
	n.client.Order("delayed", structs.Orders{Stop: &structs.StopOrder{Grace: structs.Hour}})
	n.client.Order("deaf", structs.Orders{Stop: &structs.StopOrder{Grace: 50 * structs.Millisecond}})
	n.wantExit("delayed", 143, "SIGTERM")
	if n.wantExit("deaf", 137, "still running 50ms after SIGTERM"); strings.Count(n.stdout("deaf"), "term") != 1 {
		t.Errorf("it got SIGTERM again: %q", n.stdout("deaf"))
	}
}

func TestKillsWhatIsLeftOfTheGroup(t *testing.T) {
	n := newNode(t).attach()
	n.launch("a", "sh", "-c", "sleep 600 & echo $!")
	n.wantExit("a", 0, "")
	n.awaitGone("the child", n.printedPID("a"))
}

func TestOutlivesItsAgentAndThenItsLastContainer(t *testing.T) {
	n := newNode(t).attach()
	n.script("early", "echo; "+untilReleased+"; exit 3")
	late := n.script("late", "echo; "+untilReleased+"; exit 4")
	first := keepertest.PID(n.dir)
	n.detach()
	n.must(syscall.Kill(first, syscall.SIGTERM))
	n.release("early")

	n.attach().wantExit("early", 3, "")
	if p := n.records["late"].Process; p.PID != late || p.Orphaned || p.Exit != nil {
		t.Errorf("late = %+v, want pid %d under its first keeper", p, late)
	}
	n.detach()
	n.release("late")
	if n.awaitGone("the keeper", first); n.store.HasKeeper() {
		t.Error("the keeper left its socket")
	}
	n.attach().wantExit("late", 4, "")
}

func TestTheLatestAgentDisplacesTheLast(t *testing.T) {
	n := newNode(t).attach()
	displaced := n.client
	defer displaced.Close()
	n.attach().launch("a", "true")
	n.wantExit("a", 0, "")
	if update, open := <-displaced.Updates(); open {
		t.Errorf("the displaced agent got %+v", update)
	}
}

func TestEphemeralKeeperLeavesNoProcess(t *testing.T) {
	n := newNode(t).attachAs(true)
	deaf := n.script("deaf", "trap '' TERM; echo; exec sleep 600")
	n.script("daemon", "setsid sh -c 'echo $$; exec sleep 600' & wait")
	pids := []int{deaf, n.printedPID("daemon"), keepertest.PID(n.dir)}
	n.detach()
	for _, pid := range pids {
		if keepertest.Running(pid) {
			t.Errorf("of container, daemon and keeper %v, %d remains", pids, pid)
		}
	}
}

func TestRefusesToRunByHand(t *testing.T) {
	if err := keeper.Main(nil); err == nil || !strings.Contains(err.Error(), "muster agent") {
		t.Errorf("Main = %v", err)
	}
}
