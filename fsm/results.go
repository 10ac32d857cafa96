package fsm

import (
	"maps"
	"reflect"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
)

// Results says how each index of a job's current attempt stands, in order. It is
// empty for anything but a job, and outlasts the containers' records.
func (s *State) Results(name *structs.Named) (results []view.Result) {
	job := s.Application(name.Name)
	if job == nil || job.Kind != structs.Job {
		return nil
	}
	next := 0
	extend := func(r view.Result, end int) {
		if end == next {
			return
		}
		if n := len(results) - 1; n >= 0 && results[n].State == r.State && results[n].Failures == r.Failures && reflect.DeepEqual(results[n].Exit, r.Exit) {
			results[n].Last = end - 1
		} else {
			r.First, r.Last = next, end-1
			results = append(results, r)
		}
		next = end
	}
	plain, notable := view.Result{State: view.StateSucceeded}, s.notableIndexes(job)
	for _, index := range slices.Sorted(maps.Keys(notable)) {
		extend(plain, index)
		extend(notable[index], index+1)
	}
	extend(plain, job.Progress.Next)
	extend(view.Result{State: view.StatePending}, job.Count)
	return results
}

// notableIndexes returns those that were handed out and have not simply succeeded.
func (s *State) notableIndexes(job *structs.Application) map[int]view.Result {
	notable := map[int]view.Result{}
	set := func(index int, state view.State) {
		r := notable[index]
		r.State = state
		notable[index] = r
	}
	for setback := range setbacks.scan(s, under(job.Name)) {
		notable[setback.Index] = view.Result{State: view.StateSucceeded, Failures: setback.Failures, Exit: &setback.Exit}
		if setback.Final {
			set(setback.Index, view.StateFailed)
		}
	}
	for _, rerun := range job.Progress.Again {
		set(rerun.Index, view.StatePending)
	}
	for _, c := range s.LiveContainers(job.Name) {
		if c.Active() && c.Attempt == job.Attempt {
			set(c.Index, view.StateRunning)
		}
	}
	return notable
}
