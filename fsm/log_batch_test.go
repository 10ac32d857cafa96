package fsm

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
)

func TestCommandsInOneEntryDoWhatTheyWouldAlone(t *testing.T) {
	h := newHistory(t, 1)
	for range logLength {
		h.advance()
	}
	f := New()
	testutil.Must(t, restore(f, h.start))
	for at, index := 0, h.logs[0].Index; at < len(h.logs); index++ {
		logs := h.logs[at:min(at+1+h.g.IntN(16), len(h.logs))]
		entry := Batch(structs.Each(logs, func(log *raft.Log) []byte { return log.Data }))
		response := f.Apply(&raft.Log{Index: index, Term: testTerm, Type: raft.LogCommand, Data: entry})
		for place := range logs {
			if got := fmt.Sprint(ResponseAt(response, place)); got != h.results[at+place] {
				t.Fatalf("command %d gave %q, and in a batch %q", at+place, h.results[at+place], got)
			}
		}
		if at += len(logs); h.g.oneIn(20) {
			snapshot := saved(t, f.State())
			f = New()
			testutil.Must(t, restore(f, snapshot))
		}
	}
	cluster := new(*f.tx.Cluster())
	cluster.IndexOffset = h.State().Cluster().IndexOffset
	clusters.swap(f.tx.State, f.tx.Cluster(), cluster)
	if !bytes.Equal(saved(t, f.tx.share()), saved(t, h.State())) {
		t.Error("the batches ended in another state")
	}
}

func TestADamagedBatchHalts(t *testing.T) {
	command := newMachine(t).encode(Header{}, setKey("a", "1"))
	whole := Batch([][]byte{command, command})
	for name, data := range map[string][]byte{"empty": whole[:1], "cut short": whole[:len(whole)-1], "nested": Batch([][]byte{command, whole})} {
		m := newMachine(t)
		if _, err := ApplyKV.Result(ResponseAt(m.Apply(m.next(data)), 1)); err == nil || len(m.Halted()) == 0 {
			t.Errorf("%s: the result is %v, and %d reasons to halt wait", name, err, len(m.Halted()))
		}
	}
}

func TestABatchKeepsItsStoredForm(t *testing.T) {
	long := strings.Repeat("b", 200)
	if got := string(Batch([][]byte{[]byte("a"), []byte(long)})); got != "\xff\x01a\xc8\x01"+long {
		t.Errorf("a batch is stored as %q", got)
	}
}
