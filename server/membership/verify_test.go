package membership

import (
	"reflect"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func commit[In, Out any](t *testing.T, machine *fsm.FSM, command *fsm.Command[In, Out], in In) {
	t.Helper()
	entry, err := command.Encode(machine.State(), fsm.Header{}, &in)
	if err == nil {
		_, err = command.Result(machine.Apply(&raft.Log{Index: machine.State().Index() + 1, Data: entry}))
	}
	testutil.Must(t, err)
}

func TestWhatGossipIsBelieved(t *testing.T) {
	const alive, failed, gone = structs.MemberAlive, structs.MemberFailed, structs.MemberGone
	member := func(name, id, address string, status structs.MemberStatus) []structs.Member {
		return []structs.Member{{Name: name, ID: id, Address: address, Status: status}}
	}
	server := func(id string) []structs.Member {
		return []structs.Member{{Name: "server", ID: id, Status: alive, Server: &structs.ServerInfo{}}}
	}
	machine := fsm.New()
	for _, name := range []string{"staying", "leaving", "removed"} {
		commit(t, machine, fsm.Enrol, structs.Enrolment{Member: member(name, name, "10.0.0.1", "")[0], Key: name})
		commit(t, machine, fsm.RecordMembers, member(name, name, "10.0.0.1", alive))
	}
	commit(t, machine, fsm.Depart, structs.Named{Name: "leaving"})
	commit(t, machine, fsm.RemoveNode, wire.NodeRemoval{Node: "removed", FreeName: true})

	for name, tc := range map[string]struct{ heard, want []structs.Member }{
		"not enrolled":      {member("new", "new", "10.0.0.2", alive), nil},
		"removed":           {member("removed", "removed", "10.0.0.1", alive), nil},
		"another address":   {member("staying", "staying", "10.0.0.2", alive), member("staying", "staying", "10.0.0.1", alive)},
		"a namesake":        {member("staying", "other", "10.0.0.1", alive), member("staying", "staying", "10.0.0.1", failed)},
		"said to have left": {member("staying", "staying", "10.0.0.1", gone), member("staying", "staying", "10.0.0.1", failed)},
		"has left":          {member("leaving", "leaving", "10.0.0.1", gone), member("leaving", "leaving", "10.0.0.1", gone)},
		"a founder":         {server("founder"), server("founder")},
		"a later server":    {server("later"), nil},
	} {
		if got := verifiedMembers(machine.State(), []structs.Peer{{ID: "founder"}}, tc.heard); !reflect.DeepEqual(got, tc.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, tc.want)
		}
	}
}
