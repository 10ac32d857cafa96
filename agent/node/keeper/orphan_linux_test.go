package keeper_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/agent/node/cgroup"

	"github.com/muster-cluster/muster/agent/node/keeper"
	"github.com/muster-cluster/muster/agent/node/keeper/keepertest"
	"github.com/muster-cluster/muster/structs"
)

func TestAdoptsADeadKeepersContainers(t *testing.T) {
	n := newNode(t).attach()
	n.script("stopped", "sleep 600 & echo $!; wait")
	n.script("ends", "echo; "+untilReleased)
	unseen := n.script("unseen", "echo; exec sleep 600")
	n.killKeeper()
	keepertest.Kill(t, unseen)

	n.attach().wantExit("unseen", structs.ExitUnknown, "while it had no keeper")
	for _, id := range []string{"stopped", "ends"} {
		if p := n.records[id].Process; !p.Orphaned || p.Exit != nil || !keepertest.Running(p.PID) {
			t.Errorf("%s = %+v, want a running orphan", id, p)
		}
	}
	n.release("ends")
	n.wantExit("ends", structs.ExitUnknown, "outlived its keeper")
	n.client.Order("stopped", structs.Orders{Stop: &structs.StopOrder{Grace: structs.Hour}})
	n.wantExit("stopped", structs.ExitUnknown, "outlived its keeper")
	n.awaitGone("the orphan's child", n.printedPID("stopped"))
}

func TestAStopOrderOutlivesItsKeeper(t *testing.T) {
	n := newNode(t).attach()
	n.script("a", "trap 'trap - TERM; echo once more' TERM; echo; "+untilReleased)
	n.client.Order("a", structs.Orders{Stop: &structs.StopOrder{Grace: structs.Hour}})
	keepertest.Await(t, "the first SIGTERM", func() bool { return strings.Contains(n.stdout("a"), "once more") })
	n.killKeeper()
	n.attach().wantExit("a", structs.ExitUnknown, "outlived its keeper")
}

func TestNeverSignalsARecycledPID(t *testing.T) {
	n := newNode(t).attach()
	n.script("bystander", "trap 'echo signalled' TERM; echo; "+untilReleased+"; echo spared")
	n.killKeeper()
	for id, change := range map[string]func(*keeper.Birth){
		"earlier boot":    func(b *keeper.Birth) { b.BootID = "another" },
		"earlier process": func(b *keeper.Birth) { b.Ticks-- },
	} {
		record := n.records["bystander"]
		record.Identity.ID, record.Stop, record.Cgroup = id, &structs.StopOrder{}, cgroup.Group{}
		change(&record.Birth)
		n.must(os.Mkdir(n.store.Dir(id), 0o700))
		n.must(n.store.Write(record))
	}
	n.attach().wantExit("earlier boot", structs.ExitUnknown, "machine restarted")
	n.wantExit("earlier process", structs.ExitUnknown, "while it had no keeper")
	n.release("bystander")
	if n.wantExit("bystander", structs.ExitUnknown, ""); n.stdout("bystander") != "\nspared\n" {
		t.Errorf("the bystander wrote %q", n.stdout("bystander"))
	}
}

func TestATornRecordIsALostContainer(t *testing.T) {
	n := newNode(t)
	for id, state := range map[string]string{"empty": "", "zeroed": "\x00\x00\x00", "cut": "\x82\xa7vers"} {
		n.must(os.Mkdir(n.store.Dir(id), 0o700))
		n.must(os.WriteFile(filepath.Join(n.store.Dir(id), "state"), []byte(state), 0o600))
	}
	n.must(os.Mkdir(n.store.Dir("missing"), 0o700))
	n.attach()
	for _, id := range []string{"empty", "zeroed", "cut", "missing"} {
		n.wantExit(id, structs.ExitUnknown, "before its start was recorded")
	}
}

func TestRefusesARecordOfANewerBuild(t *testing.T) {
	n := newNode(t)
	state, err := structs.Wire.Marshal(map[string]int{"version": 99})
	n.must(err)
	n.must(os.Mkdir(n.store.Dir("a"), 0o700))
	n.must(os.WriteFile(filepath.Join(n.store.Dir("a"), "state"), state, 0o600))
	if _, _, err := keeper.Attach(t.Context(), n.store, false); err == nil || !strings.Contains(err.Error(), "has version 99") {
		t.Errorf("Attach = %v", err)
	}
	n.must(n.store.Remove("a"))
}

func TestARecordMayGrowAndShrinkWhileItIsRead(t *testing.T) {
	n := newNode(t)
	n.must(os.Mkdir(n.store.Dir("a"), 0o700))
	write := func(i int) error { // some are too large to be written in place
		text := strings.Repeat(string(rune('a'+i%26)), 1+i*977%5000)
		return n.store.Write(keeper.Record{Identity: structs.Identity{ID: "a"}, Inputs: text, LogLimit: structs.Bytes(len(text))})
	}
	n.must(write(0))
	written := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < 300 && err == nil; i++ {
			err = write(i)
		}
		written <- err
	}()
	for last := false; !last; {
		last = len(written) > 0
		records, err := n.store.Records()
		n.must(err)
		if r := records[0]; r.Inputs == "" || r.Inputs != strings.Repeat(r.Inputs[:1], int(r.LogLimit)) {
			t.Errorf("read a torn record: %+v", r)
		}
	}
	n.must(<-written)
}
