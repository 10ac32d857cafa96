package planner

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

func diamond(first string) []string {
	return []string{app("job", "a", 1, 1, first), app("job", "b", 2, 1, `after = ["a"]`), app("job", "c", 1, 1, `after = ["a"]`), app("job", "d", 1, 1, `after = ["b", "c"]`)}
}

func TestAPipelineRunsOnItsScheduleAndAgainFromItsFailure(t *testing.T) {
	w := oneNode(t)
	w.apply(diamond(`schedule = "@hourly"`)...)
	w.user = "bob"
	w.apply(app("job", "other", 1, 1, `after = ["a"]`))
	w.expect("a=0 b=0 c=0 d=0 other=0")
	for run := range 2 {
		w.now = w.now.Add(structs.Hour)
		w.expect("a=1 b=0 c=0 d=0")
		w.finish("a")
		w.failOver()
		w.expect("a=0 b=2 c=1 d=0 other=1")
		w.now = w.now.Add(structs.Hour)
		w.expect("a=0 b=2") // the last run has not ended
		w.finish("c")
		w.finish("b")
		w.end("b", 1)
		w.expectReason("d", "it comes after job b, which has failed")
		commit(w, fsm.Steer, wire.Steering{Name: "d", Steer: wire.SteerRetry})
		w.expect("a=0 b=1 c=0 d=0")
		w.finish("b")
		w.expect("d=1")
		if w.finish("d"); w.status("d").State != view.StateSucceeded || w.status("d").Attempt != run+1 {
			t.Fatalf("after run %d:\n%s", run+1, w.describe())
		}
	}
}

func TestRunsAreIndependentAndAreReapedWhole(t *testing.T) {
	w := oneNode(t)
	w.apply(diamond(`parameters = { DAY = "today" }`)...)
	submit := func(job, id, day string) (wire.Submitted, error) {
		return try(w, fsm.SubmitRun, wire.RunRequest{Job: job, ID: id, Key: job, User: "bob", Parameters: map[string]string{"DAY": day}})
	}
	for id, job := range map[string]string{"1": "a", "2": "d"} {
		if run, err := submit(job, id, id); err != nil || len(run.Jobs) != 4 {
			t.Fatalf("submitting %s gives %+v, %v", job, run, err)
		}
	}
	if run, err := submit("a", "3", "1"); err != nil || run.Name != "a-run-1" || !run.Repeated {
		t.Errorf("a repeat gives %+v, %v", run, err)
	}
	if _, err := submit("a", "3", "other"); structs.CodeOf(err) != structs.Conflict {
		t.Errorf("a key with other values gives %v", err)
	}
	w.expect("a=0 a-run-1=1 a-run-2=1 a-run-3=0")
	if c := w.live("a-run-2")[0]; c.User != "bob" || w.fsm.State().TemplateOf(c).Parameters["DAY"] != "2" {
		t.Errorf("it is charged to %q, and has %v", c.User, w.fsm.State().TemplateOf(c).Parameters)
	}
	w.finish("a-run-1")
	w.end("a-run-2", 1)
	w.expect("b-run-1=2 b-run-2=0")
	for _, left := range []int{8, 4} {
		w.now = w.now.Add(25 * structs.Hour)
		if commit(w, fsm.Reap, structs.None{}); len(w.fsm.State().Applications()) != left {
			t.Fatalf("want %d to be left:\n%s", left, w.describe())
		} else if left == 8 {
			commit(w, fsm.Stop, wire.Stopping{Name: "a-run-1"})
			w.expect("b-run-1=0 c-run-1=0")
		}
	}
}

// thousandJobs has a first job, two chains of 499, and a last job that comes after all the others.
func thousandJobs() (blocks []string) {
	names := []string{`"j0"`}
	blocks = []string{app("job", "j0", 1, 1, `parameters = { N = "" }`)}
	for i := 1; i < 999; i++ {
		blocks, names = append(blocks, app("job", fmt.Sprint("j", i), 1, 1, fmt.Sprintf(`after = ["j%d"]`, max(i-2, 0)))), append(names, fmt.Sprintf(`"j%d"`, i))
	}
	return append(blocks, app("job", "last", 1, 1, "after = ["+strings.Join(names, ",")+"]"))
}

func TestARunThatWaitsForSomethingOutsideItIsNotOver(t *testing.T) {
	w := oneNode(t)
	w.apply(app("fleet", "db", 1, 1), app("job", "a", 1, 1, `parameters = { N = "" }`, `after = ["db"]`), app("job", "b", 1, 1, `after = ["a"]`))
	commit(w, fsm.Stop, wire.Stopping{Name: "db"})
	commit(w, fsm.SubmitRun, wire.RunRequest{Job: "a", ID: "1"})
	w.expectReason("b-run-1", "fleet db, which is stopped")
	w.now = w.now.Add(25 * structs.Hour)
	commit(w, fsm.Reap, structs.None{})
	if runs := w.fsm.State().Runs(&structs.Named{Name: "a"}); len(runs) != 1 || runs[0].State != view.StatePending {
		t.Errorf("the runs are %+v", runs)
	}
}

func TestAFailedRunLeavesItsQueuesLimit(t *testing.T) {
	w := oneNode(t)
	w.apply(queue("default", "max_applications = 2"), app("job", "a", 1, 1, `parameters = { N = "", M = "m" }`), app("job", "b", 1, 1, `after = ["a"]`))
	commit(w, fsm.SubmitRun, wire.RunRequest{Job: "a", ID: "1", Key: "k"})
	if run := commit(w, fsm.SubmitRun, wire.RunRequest{Job: "a", ID: "2", Key: "k", Parameters: map[string]string{"M": "m"}}); !run.Repeated {
		t.Errorf("a repeat that spells out a default gives %+v", run)
	}
	if w.expect("a-run-1=1"); w.live("a-run-1")[0].Origin() != "a" {
		t.Error("a run lacks its job's identity")
	}
	w.end("a-run-1", 1)
	w.settle()
	commit(w, fsm.SubmitRun, wire.RunRequest{Job: "a", ID: "2"})
	if _, err := try(w, fsm.Steer, wire.Steering{Name: "a-run-1", Steer: wire.SteerRetry}); !strings.Contains(fmt.Sprint(err), "max_applications") {
		t.Errorf("a retry in a full queue gives %v", err)
	}
}

func TestOneSubmitterCannotFillTheRecordOfRuns(t *testing.T) {
	t.Parallel()
	w := oneNode(t)
	w.apply(app("job", "a", 1, 1, `parameters = { N = "" }`))
	large := map[string]string{"N": strings.Repeat("x", structs.MaxParameterBytes-1)}
	var err error
	for i := 0; err == nil; i++ {
		_, err = try(w, fsm.SubmitRun, wire.RunRequest{Job: "a", ID: fmt.Sprint(i), User: "hook", Parameters: large})
	}
	if !strings.Contains(err.Error(), `the runs of user "hook"`) {
		t.Fatal(err)
	}
	commit(w, fsm.SubmitRun, wire.RunRequest{Job: "a", ID: "b", User: "bob", Parameters: large})
}

func TestAPlanWarnsOfWhatWouldNeverRun(t *testing.T) {
	w := oneNode(t)
	w.apply(app("job", "a", 1, 1, `parameters = { N = "" }`), app("job", "b", 1, 1, `schedule = "@hourly"`))
	fleet := structs.Spec{Kind: structs.Fleet, Name: "c", Template: structs.Template{Command: []string{"x"}}}
	fleet.After = []string{"a", "b"}
	in := wire.Submission{User: w.user, Specs: []structs.Spec{fleet}, Queues: []structs.QueueSpec{{Name: "gpu", Pool: map[string]string{"partiton": "gpu"}}}}
	if err := in.Normalize(); err != nil {
		t.Fatal(err)
	}
	previews, err := w.fsm.State().Preview(&in, w.now)
	if text := fmt.Sprint(previews, err); !strings.Contains(text, "wait for job a,") || strings.Contains(text, "wait for job b") || !strings.Contains(text, "is in its pool") {
		t.Error(text)
	}
}
