package fsm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func TestRepeatedCallGetsItsFirstResult(t *testing.T) {
	m := newMachine(t)
	create := propose(ApplyKV, wire.KVOp{Verb: wire.KVCAS, Key: "a"})
	scale := propose(Scale, wire.Scaling{Name: "web"})
	web := submitOne(structs.Spec{Kind: structs.Fleet, Name: "web", Template: structs.Template{Command: []string{"x"}}})
	for i, step := range []struct {
		sequence, floor uint64
		write           proposal
		want            string
	}{
		{0, 0, create, "true"},
		{0, 0, create, "true"},
		{1, 0, create, "false"},
		{2, 0, scale, "refused (not-found)"},
		{3, 2, web, "created"},
		{3, 2, web, "created"},
		{2, 0, scale, "refused (not-found)"},
		{0, 0, create, "given up"},
		{4, 4, web, "unchanged"},
	} {
		header := Header{Call: &structs.CallID{Caller: "x", Sequence: step.sequence, Floor: step.floor}}
		if got := fmt.Sprint(m.Apply(m.next(m.encode(header, step.write)))); !strings.Contains(got, step.want) {
			t.Errorf("step %d gave %q, want %q", i, got, step.want)
		}
	}
	if n := receipts.size(m.State()); n != 1 {
		t.Errorf("%d receipts are kept for one open call", n)
	}
}
