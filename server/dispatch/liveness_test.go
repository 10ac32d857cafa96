package dispatch

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func apply[In, Out any](t *testing.T, machine *fsm.FSM, command *fsm.Command[In, Out], in *In) {
	t.Helper()
	data, err := command.Encode(machine.State(), fsm.Header{Time: 1}, in)
	testutil.Must(t, err)
	_, err = command.Result(machine.Apply(&raft.Log{Index: machine.State().Index() + 1, Data: data}))
	testutil.Must(t, err)
}

func TestOverdueNodesAreMarkedTogetherAndAgainIfThatFails(t *testing.T) {
	const nodes = 2*maxSilencing + 1
	machine := fsm.New()
	apply(t, machine, fsm.Establish, &structs.Cluster{ID: "c", Format: structs.Format2})
	for i := range nodes {
		name := fmt.Sprint("n", i)
		apply(t, machine, fsm.RecordMembers, &[]structs.Member{{Name: name, Status: structs.MemberAlive}})
		apply(t, machine, fsm.ApplyReport, &wire.Report{Node: name, Run: "run", Sequence: 1, Fingerprint: &structs.Fingerprint{}})
	}
	d := New(machine.State)
	d.ExpectAll()
	d.Now = func() time.Time { return time.Now().Add(time.Hour) }

	var (
		mu    sync.Mutex
		tries = map[string]int{}
	)
	together, arrived := context.WithTimeout(t.Context(), time.Minute)
	defer arrived()
	silence := func(node string) bool {
		mu.Lock()
		tries[node]++
		isSecond := tries[node] == 2
		if len(tries) == maxSilencing {
			arrived()
		}
		mu.Unlock()
		<-together.Done()
		return isSecond
	}
	for wait := time.Duration(0); wait == 0; {
		wait = d.silenceOverdue(silence)
	}
	if !errors.Is(together.Err(), context.Canceled) {
		t.Error("the calls were not made together")
	}
	for i := range nodes {
		if name := fmt.Sprint("n", i); tries[name] != 2 {
			t.Errorf("%s was tried %d times, want twice", name, tries[name])
		}
	}
}
