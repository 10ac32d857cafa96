package dispatch_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/servertest"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func TestAStreamResumesWithWhatHasChanged(t *testing.T) {
	client, sequence := servertest.Start(t).RemoteClient(t), uint64(0)
	report := func(r wire.Report) {
		sequence++
		r.Node, r.Run, r.Sequence = servertest.Node, "run", sequence
		_, err := rpc.Report.Call(t.Context(), client, &r)
		testutil.Must(t, err)
	}
	// follow returns the first message that is wanted.
	follow := func(resume *wire.Resumption, wanted func(wire.Assignments) bool) (last wire.Assignments, _ error) {
		enough := errors.New("enough")
		err := rpc.Assignments.Follow(t.Context(), client, &wire.Following{Name: servertest.Node, Resume: resume}, func(message wire.Assignments) error {
			if last = message; wanted(message) {
				return enough
			}
			return nil
		})
		if errors.Is(err, enough) {
			return last, nil
		}
		return last, err
	}
	isFull := func(message wire.Assignments) bool { return message.Full }

	report(wire.Report{Fingerprint: &structs.Fingerprint{Capacity: structs.Resources{CPU: 8 * structs.Core, Memory: 8 << 30}, PortRange: structs.PortRange{First: 9000, Last: 9099}}})
	_, err := rpc.Submit.Call(t.Context(), client, &wire.Submission{Specs: []structs.Spec{{Kind: structs.Job, Name: "work", Count: new(2), Template: structs.Template{Command: []string{"x"}}}}})
	testutil.Must(t, err)
	placed, err := follow(nil, func(message wire.Assignments) bool { return len(message.Containers) == 2 })
	testutil.Must(t, err)
	stays, goes := placed.Containers[0].Container.ID, placed.Containers[1].Container.ID
	report(wire.Report{Containers: []wire.ContainerReport{{ID: stays, Process: structs.Process{StartedAt: 1}}, {ID: goes, Process: structs.Process{StartedAt: 1}}}})
	listed, err := follow(nil, isFull)
	testutil.Must(t, err)
	_, err = rpc.StopOne.Call(t.Context(), client, &wire.ContainerStop{Container: goes})
	testutil.Must(t, err)

	at := *listed.Cursor
	resumed, err := follow(&wire.Resumption{Run: "run", Cursor: at}, isFull)
	testutil.Must(t, err)
	if !slices.Equal(resumed.Unchanged, []string{stays}) || len(resumed.Containers) != 1 || resumed.Containers[0].Container.Stop == nil || resumed.Cursor.Index <= at.Index {
		t.Errorf("after %+v, the stream begins with %+v", at, resumed)
	}
	for name, resume := range map[string]wire.Resumption{
		"another run":     {Run: "other", Cursor: at},
		"another history": {Run: "run", Cursor: wire.Cursor{Epoch: at.Epoch + 1, Index: at.Index}},
		"a later leader":  {Run: "run", Cursor: wire.Cursor{Epoch: at.Epoch, Index: at.Index + 1000}},
	} {
		if _, err := follow(&resume, isFull); structs.CodeOf(err) != structs.Conflict {
			t.Errorf("to resume from %s gives %v", name, err)
		}
	}
}
