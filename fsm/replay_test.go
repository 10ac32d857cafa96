package fsm

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
)

const logLength = 1500

// history is a random log and what a machine made of it, one entry at a time.
type history struct {
	*machine
	g         *generator
	start     []byte
	logs      []*raft.Log
	results   []string
	questions []question
	answers   []any
	// kept holds some published states, with their bytes at the time.
	kept    map[*State][]byte
	reached map[string]int
	// forced, if set, is the next entry.
	forced []byte
}

func newHistory(t *testing.T, seed uint64) *history { return newHistoryAt(t, seed, FormatVersion) }

func newHistoryAt(t *testing.T, seed uint64, format int) *history {
	h := &history{
		machine: newMachineAt(t, format), g: &generator{Rand: rand.New(rand.NewPCG(seed, 0))},
		questions: questions(), kept: map[*State][]byte{}, reached: map[string]int{},
	}
	h.start = saved(t, h.State())
	for _, q := range h.questions {
		h.answers = append(h.answers, q.ask(h.State()))
	}
	return h
}

// draw returns an entry that a leader could propose at the cluster's format.
func (h *history) draw() (data []byte) {
	for data, h.forced = h.forced, nil; data == nil || commands[data[0]].(versioned).beyond(h.State(), data) != nil; {
		data = h.drawAny()
	}
	return data
}

func (h *history) drawAny() []byte {
	g := h.g
	if h.now += structs.Time(g.Int64N(int64(5 * structs.Second))); g.oneIn(80) {
		h.now = h.now.Add(pick(g, 20*structs.Minute, 2*structs.Hour, 25*structs.Hour))
	}
	if n := len(h.logs); n > 0 && g.oneIn(20) {
		return h.logs[n-1-g.IntN(min(n, 10))].Data
	}
	header, sequence := Header{Term: pick[uint64](g, 0, testTerm)}, h.last
	if g.oneIn(50) {
		header.Term = testTerm - 1
	}
	if g.oneIn(8) && h.State().Format() >= structs.Format2 {
		header.Audit = &structs.AuditRecord{User: "ann", Action: "test"}
	}
	if g.oneIn(2) {
		header.Call = &structs.CallID{Caller: pick(g, "x", "y", "z"), Sequence: sequence, Floor: sequence - min(sequence, g.Uint64N(12))}
	}
	return h.encode(header, g.move(h.State()))
}

// advance applies one more entry.
func (h *history) advance() (before, after *State, result string) {
	before, log := h.State(), h.next(h.draw())
	result = fmt.Sprint(h.Apply(log))
	after = h.State()
	h.logs, h.results = append(h.logs, log), append(h.results, result)
	h.survey(before, after, log.Data[0], result)
	return before, after, result
}

// step applies one more entry, and checks all that must hold across it.
func (h *history) step() error {
	var watches []<-chan struct{}
	for _, q := range h.questions {
		changed, done := h.Watch(q.topic)
		defer done()
		watches = append(watches, changed)
	}
	before, after, result := h.advance()
	if h.g.oneIn(100) {
		h.kept[after] = saved(h.t, after)
	}
	for _, invariant := range invariants {
		if err := invariant(before, after); err != nil {
			return err
		}
	}
	for i, q := range h.questions {
		answer, from, to := q.ask(after), before.IndexOf(q.topic), after.IndexOf(q.topic)
		changed, woke := !reflect.DeepEqual(answer, h.answers[i]), fired(watches[i])
		if to < from || changed && (to == from || !woke) || woke && to == from || (changed || woke) && strings.HasPrefix(result, "refused") {
			return fmt.Errorf("topic %v went from index %d to %d; changed %t, woke %t; it was %+v, and is %+v", q.topic, from, to, changed, woke, h.answers[i], answer)
		}
		h.answers[i] = answer
	}
	return h.failure
}

// survey counts the interesting things that a step did.
func (h *history) survey(before, after *State, kind byte, result string) {
	count := func(what string, happened bool) {
		times := h.reached[what]
		if happened {
			times++
		}
		h.reached[what] = times
	}
	for k := range commands {
		count(fmt.Sprint("command ", k), k == kind)
	}
	for _, refusal := range []string{"leader changed", "given up", "belongs to a container", "full report", "no queue"} {
		count("refusal: "+refusal, strings.Contains(result, refusal))
	}
	for name, table := range tables {
		count("a row in "+name, table.size(after) > 0)
	}
	count("a reaped tombstone", after.floor(kindKey) > 1)
	count("a removed application", applications.size(after) < applications.size(before))
	for _, app := range after.Applications() {
		count("an index to run again", len(app.Progress.Again) > 0)
		count("a scheduled job that has run", app.Scheduled() && app.Progress.Next > 0)
		count("a fleet on every node", app.EveryNode && app.Count > 0)
		count("a wait for another", app.IsAwaiting())
		count("an ended job", app.EndedAt != 0)
	}
	for _, set := range after.VolumeSets("") {
		count("a move that has switched", set.Former != nil)
		count("a move that has failed", set.Failure != nil)
		count("a move that waits for its container's end", set.Move != nil && set.Move.Stage == structs.MoveStopping)
		count("a copy that was found", set.Presumed)
	}
	for _, w := range after.Workers() {
		count("a full node", w.Available().CPU < 200)
		count("no free port", w.Refuses(structs.Need{Ports: make([]structs.Port, 1)}) == structs.RefusedPorts)
	}
	for c := range containers.scan(after, "") {
		if c.ModifyIndex != after.Index() {
			continue
		}
		for _, phase := range []structs.Phase{"running", "stopping", "unknown", "succeeded", "failed", "stopped", "preempted", "lost"} {
			count("phase "+string(phase), c.Phase() == phase)
		}
		count("an adopted container", c.Revision == 0)
		count("ready no longer", c.WasReady && c.Phase() == structs.PhaseRunning && !c.Ready())
		count("held while draining", c.Held() && c.Drain != nil && c.Stop == nil)
		count("a provisional drain", c.MayReturn())
		count("a drain that was lifted", c.Active() && before.Container(c.ID) != nil && before.Container(c.ID).MayReturn())
		count("a notice", c.Notice != nil)
		count("held and forced", c.Held() && c.Stop != nil && c.Drain.Force)
	}
}

// replay applies the log in random batches, now and then moving to a machine restored from a snapshot.
func (h *history) replay() {
	t, f := h.t, New()
	testutil.Must(t, restore(f, h.start))
	for at := 0; at < len(h.logs); {
		for _, response := range f.ApplyBatch(h.logs[at:min(at+1+h.g.IntN(16), len(h.logs))]) {
			if got := fmt.Sprint(response); got != h.results[at] {
				t.Fatalf("entry %d gave %q, and on replay %q", h.logs[at].Index, h.results[at], got)
			}
			at++
		}
		if h.g.oneIn(10) {
			snapshot := saved(t, f.State())
			if f = New(); restore(f, snapshot) != nil {
				t.Fatal(restore(f, snapshot))
			}
		}
	}
	if !bytes.Equal(saved(t, f.State()), saved(t, h.State())) {
		t.Error("the replay ended in another state")
	}
	for i, q := range h.questions {
		if got := q.ask(f.State()); !reflect.DeepEqual(got, h.answers[i]) {
			t.Errorf("topic %v has another answer after the replay", q.topic)
		}
	}
}

func randomHistory(t *testing.T, seed uint64, steps int) *history {
	h := newHistory(t, seed)
	for range steps {
		if err := h.step(); err != nil {
			t.Fatalf("entry %d, of command %d: %v", h.last, h.logs[len(h.logs)-1].Data[0], err)
		}
	}
	return h
}

func checkHistory(t *testing.T, seed uint64) *history {
	t.Logf("MUSTER_TEST_SEED=%d", seed)
	h := randomHistory(t, seed, logLength)
	h.replay()
	for state, was := range h.kept {
		if !bytes.Equal(saved(t, state), was) {
			t.Errorf("the state at index %d changed after it was published", state.Index())
		}
	}
	return h
}

func TestRandomLog(t *testing.T) {
	t.Parallel()
	checkHistory(t, testutil.Seed(t))
}

func TestRareLogs(t *testing.T) {
	t.Parallel()
	randomHistory(t, 2946642406, 510) // a restore, after the last container that needed an intention has gone
}
