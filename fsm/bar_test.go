package fsm

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func init() {
	moves = append(moves, weightedMove{1, func(g *generator) proposal {
		return propose(BarNode, wire.Barring{Node: pick(g, pick(g, someNodes...), "nobody"), Lift: g.oneIn(2)})
	}})
	invariants = append(invariants, aBarredNodeGetsNoWork)
}

func aBarredNodeGetsNoWork(before, s *State) error {
	for _, w := range s.Workers() {
		if isBarred := w.Drain != nil && w.Drain.Barred; isBarred != s.IsBarred(w.Node) && w.SilentSince == 0 {
			return fmt.Errorf("node %s has the drain %+v, and IsBarred is %t", w.Node, w.Drain, !isBarred)
		}
		for _, c := range s.liveOn(w.Node) {
			if s.IsBarred(w.Node) && isPlaced(c, before, s) {
				return fmt.Errorf("%s was placed on node %s, which is barred", c.ID, w.Node)
			}
		}
	}
	return nil
}

// playAll takes the lines of a scenario, with semicolons between.
func (m *machine) playAll(lines string) (output string) {
	m.t.Helper()
	for line := range strings.SplitSeq(lines, ";") {
		output = m.play(line)
	}
	return output
}

func (m *machine) expect(got, want string) {
	m.t.Helper()
	if !strings.Contains(got, want) {
		m.t.Errorf("got %q, want %q", got, want)
	}
}

var (
	barA   = propose(BarNode, wire.Barring{Node: "A"})
	unbarA = propose(BarNode, wire.Barring{Node: "a", Lift: true})
)

func TestOnlyANodeThatIsDrainedAndEmptyIsBarred(t *testing.T) {
	m := newMachine(t)
	m.playAll("join a; full-report a; fleet web")
	m.expect(m.do(barA), "drain it first")
	m.playAll("place web-1 a; drain-node a")
	m.expect(m.do(barA), "still has containers")
	m.playAll("report a web-1 exit=0")
	m.expect(m.do(barA, barA), "{}")
	m.expect(m.do(propose(RecordMembers, []structs.Member{{Name: "a", Address: "127.0.0.1", Status: structs.MemberAlive, Server: &structs.ServerInfo{}}}), barA), "is a server")
}

func TestABarHoldsUntilItIsLifted(t *testing.T) {
	restore := func(m *machine, backup []byte) {
		m.do(propose(Upload, wire.BackupPiece{Upload: "u", Data: backup}), propose(Restore, wire.Restoring{Upload: "u"}))
	}
	for name, then := range map[string]func(m *machine, backup []byte){
		"a second drain": func(m *machine, _ []byte) { m.playAll("drain-node a deadline=5") },
		"a new join":     func(m *machine, _ []byte) { m.playAll("leave a; wait 71h; join a; full-report a") },
		"a long stay":    func(m *machine, _ []byte) { m.playAll("wait 100h") },
		"a restore":      restore,
		"a restore while it is away": func(m *machine, backup []byte) {
			m.playAll("leave a")
			restore(m, backup)
			m.playAll("join a; full-report a")
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.playAll("join a; full-report a; fleet web")
			var backup bytes.Buffer
			testutil.Must(t, m.State().WriteBackup(&backup))
			m.playAll("drain-node a")
			m.do(barA)
			then(m, backup.Bytes())
			m.expect(m.do(propose(DrainNode, wire.Draining{Node: "a", Cancel: true})), "muster drain -cancel -force a")
			m.expect(m.playAll("place web-1 a"), "refused")
			m.expect(m.do(unbarA), "{}")
			m.expect(m.playAll("place web-1 a"), "container web-1")
		})
	}
}

func TestNothingIsKeptOfAMachineThatIsLongGone(t *testing.T) {
	m := newMachine(t)
	m.expect(m.do(barA, unbarA), "{}")
	m.expect(m.do(unbarA), "no node named")
	m.do(barA, propose(Enrol, structs.Enrolment{Member: structs.Member{Name: "a"}, Key: "1"}))
	m.do(propose(BarNode, wire.Barring{Node: "b"}), propose(Enrol, structs.Enrolment{Member: structs.Member{Name: "b"}, Key: "2"}), propose(RemoveNode, wire.NodeRemoval{Node: "b"}))
	m.playAll("wait 73h")
	if s := m.State(); bars.size(s) != 0 || s.Enrolment("a") != nil || !s.Enrolment("b").Bars("2") {
		t.Errorf("%d bars are kept, with the enrolments %+v and %+v", bars.size(s), s.Enrolment("a"), s.Enrolment("b"))
	}
}
