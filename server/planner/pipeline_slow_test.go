//go:build slow

package planner

import (
	"slices"
	"testing"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

func TestNoneOfAThousandJobsStartsEarly(t *testing.T) {
	t.Parallel()
	w := oneNode(t)
	w.apply(thousandJobs()...)
	commit(w, fsm.SubmitRun, wire.RunRequest{Job: "j0", ID: "1"})
	ended := map[string]bool{}
	for step := 0; !ended["last-run-1"]; step++ {
		if w.plan(); step > 5000 {
			t.Fatalf("only %d have ended", len(ended))
		}
		var live []*structs.Container
		for _, c := range w.fsm.State().ContainersOn("n0") {
			if !c.Ended() {
				live = append(live, c)
			}
		}
		for _, c := range live {
			if after := w.fsm.State().Application(c.Application).After; slices.ContainsFunc(after, func(name string) bool { return !ended[name] }) {
				t.Fatalf("%s starts before one of %v has ended", c.ID, after)
			}
		}
		for _, c := range live {
			w.finish(c.Application)
			ended[c.Application] = true
		}
	}
	if runs := w.fsm.State().Runs(&structs.Named{Name: "j0"}); runs[0].State != view.StateSucceeded || runs[0].Succeeded != 1000 {
		t.Errorf("the runs are %+v", runs)
	}
}
