package runner

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-cluster/muster/agent/node/keeper/keepertest"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// puppet is a node under a leader that the test plays, to bring about what a real one does only in a race.
type puppet struct {
	*node
	reports  chan *wire.Report
	verdicts chan error
	messages chan wire.Assignments
	breaks   chan error
	answers  chan *wire.NodeAnswer
	streams  chan *wire.Following
}

func newPuppet(t *testing.T) puppet {
	t.Parallel()
	leader, client := rpc.NewServer(), rpc.NewClient(func() []string { return nil })
	client.UseLocal("leader", leader)
	p := puppet{
		node: newNode(t, client), reports: make(chan *wire.Report, 1024), verdicts: make(chan error, 8),
		messages: make(chan wire.Assignments), breaks: make(chan error), answers: make(chan *wire.NodeAnswer, 8),
		streams: make(chan *wire.Following, 1024),
	}
	rpc.Report.Bind(leader, func(_ context.Context, req *rpc.Request[wire.Report]) (_ *wire.OtherRun, _ rpc.Meta, verdict error) {
		select {
		case verdict = <-p.verdicts:
		default:
		}
		p.reports <- req.Body
		return nil, rpc.Meta{}, verdict
	})
	rpc.Answer.Bind(leader, func(_ context.Context, req *rpc.Request[wire.NodeAnswer]) (structs.None, rpc.Meta, error) {
		p.answers <- req.Body
		return structs.None{}, rpc.Meta{}, nil
	})
	rpc.Assignments.Bind(leader, func(ctx context.Context, req *rpc.Request[wire.Following], send func(wire.Assignments) error) (err error) {
		p.streams <- req.Body
		for err == nil {
			select {
			case message := <-p.messages:
				err = send(message)
			case err = <-p.breaks:
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		return err
	})
	return p
}

func next[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(keepertest.Timeout):
		t.Fatalf("gave up waiting for a %T", value)
	}
	return value
}

func (p puppet) assign(c structs.Container, script string) {
	p.messages <- wire.Assignments{Containers: []wire.Assignment{{Container: &c, Template: new(shell(script))}}}
}

func (p puppet) await(id string, holds func(wire.ContainerReport) bool) wire.ContainerReport {
	p.Helper()
	for {
		items := next(p, p.reports).Containers
		if i := slices.IndexFunc(items, func(item wire.ContainerReport) bool { return item.ID == id && holds(item) }); i >= 0 {
			return items[i]
		}
	}
}

// catchUp returns once the node has taken the replies to all its reports so far, which never overlap.
func (p puppet) catchUp() {
	p.Helper()
	marker := named(rand.Text())
	marker.Stop = &structs.StopOrder{}
	p.assign(marker, "true")
	p.await(marker.ID, hasExit)
}

func named(id string) structs.Container { return structs.Container{Identity: structs.Identity{ID: id}} }

func hasPID(item wire.ContainerReport) bool      { return item.Process.PID != 0 }
func hasExit(item wire.ContainerReport) bool     { return item.Process.Exit != nil }
func hasIdentity(item wire.ContainerReport) bool { return item.Identity != nil }

func TestReportsInFullAfterEachBreak(t *testing.T) {
	p := newPuppet(t)
	var sequence uint64
	want := func(when string, full bool, containers int) {
		t.Helper()
		r := next(t, p.reports)
		if r.Fingerprint != nil != full || len(r.Containers) != containers || r.Sequence <= sequence {
			t.Fatalf("%s: report = %+v after number %d", when, r, sequence)
		}
		sequence = r.Sequence
	}
	refusal := structs.Errorf(structs.Conflict, "not yet")
	p.verdicts <- refusal
	p.start()
	want("at first", true, 0)
	want("after a refused full report", true, 0)

	p.verdicts <- refusal
	p.assign(named("a"), untilReleased)
	want("after a start", false, 1)
	want("after a refused change", true, 1)
	p.breaks <- errors.New("broken")
	want("after a broken stream", true, 1)
}

func TestStartsNothingThatIsOverAndNoKeeperForIt(t *testing.T) {
	p := newPuppet(t)
	p.start()
	lost, stopped := named("lost"), named("stopped")
	lost.Outcome, stopped.Stop = structs.PhaseLost, &structs.StopOrder{}
	p.assign(lost, "true")
	p.assign(stopped, "true")
	if item := p.await("stopped", hasExit); item.Process.StartedAt != 0 {
		t.Errorf("report = %+v", item)
	}
	p.messages <- wire.Assignments{Calls: []wire.NodeCall{{Logs: &wire.LogQuery{Container: "lost"}}}}
	if answer := next(t, p.answers); !answer.Logs.Done {
		t.Errorf("answer = %+v", answer)
	}
	if p.hasFiles("lost") || p.hasFiles("stopped") || keepertest.PID(p.cfg.Dir) != 0 || p.runner.Live() != 0 {
		t.Error("something was started")
	}
}

func TestAbsenceFreesWhatHasEndedAndStopsNothing(t *testing.T) {
	p := newPuppet(t)
	p.start()
	p.assign(named("over"), "mkdir -p locked/in; chmod 500 locked")
	p.await("over", hasExit)
	p.assign(named("running"), untilReleased+"; exit 3")
	p.await("running", hasPID)
	if !p.hasFiles("over") {
		t.Error("files were freed while the leader had the record")
	}

	p.breaks <- errors.New("broken")
	p.await("running", hasIdentity)
	p.messages <- wire.Assignments{Full: true}
	p.await("running", hasIdentity)
	keepertest.Await(t, "the ended container's files to go", func() bool { return !p.hasFiles("over") })
	p.touch("running", "released")
	if exit := p.await("running", hasExit).Process.Exit; exit.Code != 3 {
		t.Errorf("it ended with %s", exit)
	}
	keepertest.Await(t, "the other's files to go", func() bool { return !p.hasFiles("running") })
}

func TestARepeatedAssignmentIsReportedAndNotRun(t *testing.T) {
	p, file := newPuppet(t), filepath.Join(t.TempDir(), "runs")
	for range 2 {
		p.start()
		for range 2 {
			p.catchUp() // an assignment that crosses the exit's report needs no second one
			p.assign(named("a"), "echo ran >> "+file)
			p.await("a", hasExit)
		}
		p.stop()
	}
	if runs, err := os.ReadFile(file); string(runs) != "ran\n" {
		t.Errorf("runs = %q, %v", runs, err)
	}
}

func TestSaysWhyNoKeeperStarts(t *testing.T) {
	p := newPuppet(t)
	obstacle := filepath.Join(p.cfg.Dir, "keeper.log")
	p.must(os.MkdirAll(obstacle, 0o700))
	defer os.Remove(obstacle)
	p.start()
	p.assign(named("a"), "true")
	if exit := p.await("a", hasExit).Process.Exit; exit.Code != 126 || !strings.Contains(exit.Message, obstacle) {
		t.Errorf("it ended with %s", exit)
	}
}

func TestOutputWakesAWaitingReader(t *testing.T) {
	p := newPuppet(t)
	p.start()
	p.assign(named("a"), untilReleased+"; echo hello; exec sleep 600")
	p.messages <- wire.Assignments{Calls: []wire.NodeCall{{ID: 9, Logs: &wire.LogQuery{Container: "a", Wait: structs.Hour}}}}
	p.await("a", hasPID)
	p.touch("a", "released")
	if answer := next(t, p.answers); answer.ID != 9 || string(answer.Logs.Stdout) != "hello\n" || answer.Logs.Done {
		t.Errorf("answer = %+v", answer)
	}
}

func TestResumesOnlyWhileTheLeaderHasEveryReport(t *testing.T) {
	p := newPuppet(t)
	p.start()
	wantStream := func(when string, index uint64) {
		t.Helper()
		if resume := next(t, p.streams).Resume; resume == nil != (index == 0) || resume != nil && resume.Index != index {
			t.Fatalf("%s: it resumes at %+v, and not at %d", when, resume, index)
		}
	}
	wantStream("at first", 0)
	p.assign(named("a"), untilReleased)
	p.await("a", hasPID)
	p.messages <- wire.Assignments{Full: true, Cursor: &wire.Cursor{Index: 7}}
	p.breaks <- errors.New("broken")
	wantStream("after a break", 7)

	p.messages <- wire.Assignments{Full: true, Unchanged: []string{"a"}, Cursor: &wire.Cursor{Index: 8}}
	p.verdicts <- structs.Errorf(structs.Unavailable, "unanswered")
	p.touch("a", "released")
	if r := next(t, p.reports); r.Fingerprint != nil || len(r.Containers) != 1 || !hasExit(r.Containers[0]) {
		t.Fatalf("the first report since the break is %+v", r)
	}
	wantStream("after a failed report", 0)

	p.messages <- wire.Assignments{Full: true, Cursor: &wire.Cursor{Index: 9}, Unchanged: []string{"a"}}
	p.breaks <- errors.New("broken")
	wantStream("after another break", 9)
	p.breaks <- structs.Errorf(structs.Conflict, "report first")
	wantStream("after a refusal", 0)
}
