package fsm

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

func init() {
	moves = append(moves, weightedMove{1, (*generator).runSubmission}, weightedMove{8, (*generator).gangRound}, weightedMove{1, func(*generator) proposal {
		return propose(Steer, wire.Steering{Name: "bake", Steer: wire.SteerRetry})
	}})
	invariants = append(invariants, gangsAreWhole, devicesAddUp, poolsAddUp)
}

func (g *generator) runSubmission() proposal {
	return propose(SubmitRun, wire.RunRequest{Job: "bake", ID: strconv.Itoa(g.serial), Key: pick(g, "", "k"), User: pick(g, "ann", "bob")})
}

// gangRound places every index of a job, or now and then all but one.
func (g *generator) gangRound() proposal {
	var round wire.Round
	nodes := someNodes
	if workers := g.state.Workers(); len(workers) > 0 {
		nodes = structs.Each(workers, func(w *structs.Worker) string { return w.Node })
	}
	for index := range pick(g, 3, 3, 3, 2) {
		round.Placements = append(round.Placements, wire.Placement{
			Container: fmt.Sprintf("g%d-%d", g.serial, index), Application: "bake", Generation: g.generation("bake"), Index: index, Node: pick(g, nodes...),
		})
	}
	return propose(ApplyRound, round)
}

func gangsAreWhole(_, s *State) error {
	for _, job := range s.Applications() {
		if p := job.Progress; job.Gang && (p.Next != 0 && p.Next != job.Count || len(p.Again) != 0 && len(p.Again) != job.Count) {
			return fmt.Errorf("gang %s of %d has progress %+v", job.Name, job.Count, p)
		}
	}
	return nil
}

func devicesAddUp(before, s *State) error {
	for _, w := range s.Workers() {
		var leased []string
		for _, c := range s.liveOn(w.Node) {
			leased = append(leased, c.Devices["gpu"]...)
			isPlaced := before.Container(c.ID) == nil && c.Revision != 0 && s.Epoch() == before.Epoch()
			if isPlaced && slices.ContainsFunc(s.liveOn(w.Node), func(other *structs.Container) bool { return other != c && other.Devices.Overlaps(c.Devices) }) {
				return fmt.Errorf("%s got %v, which was taken", c.ID, c.Devices)
			}
		}
		for set := range setsByTarget.scan(s, underNode(w.Node)) {
			leased = append(leased, set.Move.Lease.Devices["gpu"]...)
		}
		if slices.Sort(leased); !slices.Equal(leased, w.UsedDevices["gpu"]) {
			return fmt.Errorf("%s counts %v, and has leased %v", w.Node, w.UsedDevices, leased)
		}
	}
	return nil
}

func poolsAddUp(_, s *State) error {
	for _, q := range s.Queues() {
		var sum structs.Quantity
		pool := s.WithPool(nil, q.Name)
		for _, w := range s.Workers() {
			sum = sum.Plus(sharedIn(pool, w))
		}
		if (q.PoolCapacity != nil) != (pool != nil) || pool != nil && !reflect.DeepEqual(*q.PoolCapacity, sum) {
			return fmt.Errorf("the pool of %s counts %v, and has %v", q.Name, q.PoolCapacity, sum)
		}
	}
	return nil
}

// startOn places a job of two cores, 1 GiB and a GPU on node n.
func (m *machine) startOn(job, user string) {
	m.t.Helper()
	offer := &structs.Fingerprint{Capacity: structs.Resources{CPU: 8 * structs.Core, Memory: 1 << 40}, PortRange: structs.PortRange{First: 1, Last: 2}, Counted: map[string]int{"gpu": 1}}
	m.do(setMember("n", structs.MemberAlive), propose(ApplyReport, wire.Report{Node: "n", Sequence: m.last, Fingerprint: offer}))
	m.do(propose(Submit, wire.Submission{User: user, Specs: []structs.Spec{{
		Kind: structs.Job, Name: job, Placing: structs.Placing{Counted: offer.Counted},
		Template: structs.Template{Command: []string{"x"}, Resources: structs.Resources{CPU: 2 * structs.Core, Memory: 1 << 30}},
	}}}))
	m.do(propose(ApplyRound, wire.Round{Placements: []wire.Placement{{Container: job + "-c", Application: job, Generation: 1, Node: "n"}}}))
}

// runFor has such a job run, and use half of its cores and memory.
func (m *machine) runFor(job, user string, d structs.Duration) {
	m.t.Helper()
	m.startOn(job, user)
	m.now = m.now.Add(d)
	m.do(propose(ApplyReport, wire.Report{Node: "n", Sequence: m.last, Containers: []wire.ContainerReport{{ID: job + "-c", Process: structs.Process{
		StartedAt: 1, Exit: &structs.Exit{}, Consumed: &structs.Consumption{Elapsed: d, CPUTime: d, PeakMemory: 1 << 29},
	}}}}), propose(Stop, wire.Stopping{Name: job, Delete: true}))
}

func (m *machine) expectReport(q wire.AccountQuery, want string) {
	m.t.Helper()
	testutil.Must(m.t, q.Normalize())
	report, err := m.State().Report(&q, m.now, nil, func(string) bool { return true })
	got := structs.Each(report.Rows, func(r view.UsageRow) string {
		return fmt.Sprintf("%s%s%s %d %.1f %.1f", r.Day, r.User, r.Application, r.Ended, r.Reserved, r.Used)
	})
	if text := strings.Join(got, "; "); text != want && (err == nil || !strings.Contains(err.Error(), want)) {
		m.t.Errorf("the report for %+v is %q, %v; want %q", q, text, err, want)
	}
}

func TestTheAccountsSplitDaysAndOutliveDeletionAndARestore(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	var backup bytes.Buffer
	testutil.Must(t, m.State().WriteBackup(&backup))
	m.runFor("bake", "ann", 25*structs.Hour)
	m.do(propose(Upload, wire.BackupPiece{Upload: "u", Data: backup.Bytes()}), propose(Restore, wire.Restoring{Upload: "u"}))
	m.runFor("cook", "bob", structs.Hour)
	m.expectReport(wire.AccountQuery{By: []string{"day"}}, "1970-01-01 0 {46.0 23.0 23.0} {23.0 11.5 23.0}; 1970-01-02 2 {6.0 3.0 3.0} {3.0 1.5 3.0}")
	m.expectReport(wire.AccountQuery{From: "1970-01-02", User: "ann"}, "annbake 1 {4.0 2.0 2.0} {2.0 1.0 2.0}")

	m.reapAfter((structs.AccountedDays - 1) * 24 * structs.Hour)
	m.expectReport(wire.AccountQuery{From: "1970-01-02", By: []string{"user"}}, "ann 1 {4.0 2.0 2.0} {2.0 1.0 2.0}; bob 1 {2.0 1.0 1.0} {1.0 0.5 1.0}")
	m.expectReport(wire.AccountQuery{From: "1970-01-01"}, "kept for 400 days")
	if rows := accounts.size(m.State()); rows != 2 {
		t.Errorf("%d rows are kept", rows)
	}
}

func TestADaysAccountsAreBoundedAndStillAddUp(t *testing.T) {
	t.Parallel()
	const jobs = 3 * structs.MaxAccountsPerDay
	m := newMachine(t)
	for i := range jobs {
		m.runFor(fmt.Sprint("job", i), fmt.Sprint("user", i), structs.Minute)
	}
	m.expectReport(wire.AccountQuery{By: []string{"day"}}, "1970-01-01 600 {20.0 10.0 10.0} {10.0 5.0 10.0}")
	if rows := accounts.size(m.State()); rows != 2*structs.MaxAccountsPerDay+1 {
		t.Errorf("%d rows are kept", rows)
	}
}

func TestARestoreDoesNotChargeForAGoneNodeAgain(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.startOn("bake", "ann")
	var backup bytes.Buffer
	testutil.Must(t, m.State().WriteBackup(&backup))
	m.now = m.now.Add(structs.Hour)
	m.do(propose(Stop, wire.Stopping{Name: "bake", Delete: true}), setMember("n", structs.MemberGone))
	m.reapAfter(structs.Hour)
	if m.State().Worker("n") != nil || m.State().Container("bake-c") != nil {
		t.Fatal("the node or its container is still on record")
	}
	m.do(propose(Upload, wire.BackupPiece{Upload: "u", Data: backup.Bytes()}), propose(Restore, wire.Restoring{Upload: "u"}))
	m.expectReport(wire.AccountQuery{By: []string{"user"}}, "ann 1 {2.0 1.0 1.0} {0.0 0.0 0.0}")
	m.expectReport(wire.AccountQuery{Queue: "nosuch"}, `"nosuch"`)
}
