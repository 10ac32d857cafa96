package fsm

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"sync"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

const testTerm = 2

// proposal is a command with its input, waiting for a header.
type proposal func(Header) ([]byte, error)

// propose normalizes the input first, as package rpc does.
func propose[In, Out any](c *Command[In, Out], in In) proposal {
	return func(h Header) ([]byte, error) {
		if body, ok := any(&in).(interface{ Normalize() error }); ok {
			if err := body.Normalize(); err != nil {
				return nil, err
			}
		}
		return c.Encode(newest(), h, &in)
	}
}

// newest is a state whose format allows every command.
var newest = sync.OnceValue(func() *State {
	t := &tx{State: newState()}
	clusters.put(t, &structs.Cluster{Format: FormatVersion})
	return t.State
})

// String is what the proposer of an entry would learn.
func (r result[Out]) String() string {
	if r.err != nil {
		return fmt.Sprintf("refused (%s): %v", structs.CodeOf(r.err), r.err)
	}
	switch value := any(r.value).(type) {
	case wire.Steered:
		if value.Others == 0 {
			return fmt.Sprintf("{%s %d %s}", value.Kind, value.Revision, value.Message)
		}
	case wire.TxnOutcome, *structs.Token, *wire.OtherRun: // they hold pointers
		text, _ := json.Marshal(r.value)
		return string(text)
	}
	return fmt.Sprint(r.value)
}

// machine is an FSM with the log position and the clock of its leader.
type machine struct {
	*FSM
	t    *testing.T
	last uint64
	now  structs.Time
}

// newMachine returns a machine whose cluster is established.
func newMachine(t *testing.T) *machine { return newMachineAt(t, FormatVersion) }

func newMachineAt(t *testing.T, format int) *machine {
	m := &machine{FSM: New(), t: t, last: 1, now: structs.Time(structs.Hour)}
	m.do(propose(Establish, structs.Cluster{ID: "test", Format: format}))
	return m
}

func (m *machine) encode(h Header, p proposal) []byte {
	m.t.Helper()
	h.Stepped = m.State().Stepped()
	h.Time = m.now.Add(h.Stepped)
	data, err := p(h)
	testutil.Must(m.t, err)
	return data
}

func (m *machine) next(data []byte) *raft.Log {
	m.last++
	return &raft.Log{Index: m.last, Term: testTerm, Type: raft.LogCommand, Data: data}
}

// do applies each proposal, and returns the last one's result.
func (m *machine) do(proposals ...proposal) (result string) {
	m.t.Helper()
	for _, p := range proposals {
		result = fmt.Sprint(m.Apply(m.next(m.encode(Header{}, p))))
	}
	return result
}

func saved(t *testing.T, s *State) []byte {
	t.Helper()
	var out bytes.Buffer
	testutil.Must(t, s.Save(&out))
	return out.Bytes()
}

func restore(f *FSM, snapshot []byte) error {
	return f.Restore(io.NopCloser(bytes.NewReader(snapshot)))
}

func setKey(key, value string) proposal {
	return propose(ApplyKV, wire.KVOp{Verb: wire.KVSet, Key: key, Value: []byte(value)})
}

func setMember(name string, status structs.MemberStatus) proposal {
	return propose(RecordMembers, []structs.Member{{Name: name, Address: "127.0.0.1", Status: status}})
}

func addService(node, service string) proposal {
	return propose(Register, wire.Registration{
		Node: structs.Node{Node: node, Address: "127.0.0.1"}, Service: &structs.NodeService{Service: service},
	})
}

func submitOne(spec structs.Spec) proposal {
	return propose(Submit, wire.Submission{Specs: []structs.Spec{spec}})
}

func fired(changed <-chan struct{}) bool {
	select {
	case <-changed:
		return true
	default:
		return false
	}
}
