package scheduler

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/structs"
)

func worker(cores, used structs.MilliCPU) *structs.Worker {
	return &structs.Worker{Used: structs.Resources{CPU: used * structs.Core}, Offer: structs.Offer{
		Capacity: structs.Resources{CPU: cores * structs.Core, Memory: 1024 * structs.MiB}, PortRange: structs.PortRange{First: 9000, Last: 9009},
	}}
}

// newScheduler names its workers n0, n1 and so on.
func newScheduler(workers ...*structs.Worker) *Scheduler {
	s := New(func(application string) string { return application })
	for i, w := range workers {
		w.Node = fmt.Sprint("n", i)
		s.SetWorker(w.Node, w)
	}
	return s
}

// wantCores asks for containers of one core each.
func wantCores(s *Scheduler, app *structs.Application) {
	need := structs.Need{Resources: structs.Resources{CPU: structs.Core, Memory: structs.MiB}}
	s.SetAsk(app, structs.Ask{Need: need, Count: app.Count, Indexes: make([]int, app.Count)}, "")
}

func TestSchedule(t *testing.T) {
	type workers = []*structs.Worker
	silent := worker(4, 0)
	silent.SilentSince = 1
	for name, tc := range map[string]struct {
		workers       workers
		limit         int
		nodes, reason string
	}{
		"spreads":              {workers{worker(4, 0), worker(4, 0)}, 9, "n0 n1 n0", ""},
		"by share":             {workers{worker(2, 1), worker(16, 4)}, 9, "n1 n1 n1", ""},
		"stops at the limit":   {workers{worker(4, 0)}, 2, "n0 n0", ""},
		"no node":              {nil, 9, "", "3 of 3 waiting: each needs 1 cpu and 1 MiB; no node takes work"},
		"no node large enough": {workers{{Offer: structs.Offer{Capacity: structs.Resources{CPU: 999, Memory: structs.MiB}}}}, 9, "", "at most 0.999 cpu"},
		"counts each refusal":  {workers{worker(1, 0), worker(1, 1), silent}, 9, "n0", "2 of 3 waiting: each needs 1 cpu and 1 MiB; 1 node silent, 2 nodes with too little cpu"},
	} {
		s := newScheduler(tc.workers...)
		wantCores(s, &structs.Application{Name: "web", Count: 3})
		placements, reasons := s.Schedule(tc.limit)
		var nodes []string
		for _, p := range placements {
			nodes = append(nodes, p.Node)
		}
		if strings.Join(nodes, " ") != tc.nodes || (tc.reason == "") != (reasons == nil) || !strings.Contains(fmt.Sprint(reasons), tc.reason) {
			t.Errorf("%s: placed on %v, with reasons %v", name, nodes, reasons)
		}
	}
}

func TestFleetsComeFirstAndThenTheOldest(t *testing.T) {
	w := worker(9, 0)
	s := newScheduler(w)
	for age, name := range []string{"job-z", "fleet-z", "job-a", "fleet-a"} {
		kind, _, _ := strings.Cut(name, "-")
		wantCores(s, &structs.Application{Name: name, Kind: structs.Kind(kind), Count: 1, RaftIndex: structs.RaftIndex{CreateIndex: uint64(age)}})
	}
	placements, _ := s.Schedule(9)
	var order []string
	for _, p := range placements {
		order = append(order, p.Application)
	}
	if !slices.Equal(order, []string{"fleet-z", "fleet-a", "job-z", "job-a"}) || w.Used.CPU != 0 {
		t.Errorf("placed %v, and left the shared worker using %s", order, w.Used)
	}
}

func TestReasonIsClearedWhenNothingWaits(t *testing.T) {
	s := newScheduler()
	wantCores(s, &structs.Application{Name: "web", Waiting: "no room"})
	if _, reasons := s.Schedule(9); !slices.Equal(reasons, []structs.Reason{{Application: "web"}}) {
		t.Errorf("the reasons are %v", reasons)
	}
}
