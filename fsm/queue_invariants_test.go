package fsm

import (
	"fmt"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
)

func queuesAddUp(_, s *State) error {
	used := map[string]structs.Resources{}
	for c := range containers.scan(s, "") {
		if !c.Ended() && s.Queue(c.Queue) == nil {
			return fmt.Errorf("%s lacks its queue %q", c.ID, c.Queue)
		}
		for name := range structs.QueuePath(c.Queue) {
			if !c.Ended() && c.SilentSince == 0 {
				used[name] = used[name].Plus(c.Resources)
			}
		}
	}
	for _, q := range s.Queues() {
		if q.Used != used[q.Name] {
			return fmt.Errorf("queue %s counts %s, and its containers take %s", q.Name, q.Used, used[q.Name])
		}
	}
	return nil
}

func queuesFormATree(_, s *State) error {
	guaranteed := map[string]structs.Percent{}
	for _, q := range s.Queues() {
		parent := structs.ParentQueue(q.Name)
		if guaranteed[parent] += q.Guarantee.CPU; guaranteed[parent] > structs.Whole || parent != "" && s.Queue(parent) == nil {
			return fmt.Errorf("queue %s lacks its parent, or is guaranteed %s with its siblings", q.Name, guaranteed[parent])
		}
	}
	for _, app := range s.Applications() {
		if err := s.checkLeaf(app.Queue); err != nil {
			return fmt.Errorf("%s: %w", app.Name, err)
		}
	}
	return nil
}

func placementsRespectMax(before, s *State) error {
	for c := range containers.scan(s, "") {
		if before.Container(c.ID) != nil || c.Revision == 0 || !c.Charged() {
			continue
		}
		for name := range structs.QueuePath(c.Queue) {
			if q, limit := s.Queue(name), s.bounds(name, s.capacity()).Max; q.Capped() && !q.Used.Within(limit) {
				return fmt.Errorf("%s takes queue %s to %s, past %s", c.ID, name, q.Used, limit)
			}
		}
	}
	return nil
}

func heldIsReclaimedOnlyAfterNotice(before, s *State) error {
	for c := range containers.scan(s, "") {
		was := before.Container(c.ID)
		if was == nil || !was.Held() || was.Stop != nil || c.Stop == nil || c.Drain.Outcome != structs.PhasePreempted {
			continue
		}
		if was.Drain == nil && (was.Notice == nil || s.Queue(c.Queue).ReclaimAfter == 0) {
			return fmt.Errorf("%s was held, and was preempted with notice %v", c.ID, was.Notice)
		}
	}
	return nil
}

func everyNodeIsCounted(_, s *State) error {
	for _, app := range s.Applications() {
		if !app.EveryNode {
			continue
		}
		if app.Count != s.countSuited(app) {
			return fmt.Errorf("%s counts %d nodes, and %d suit it", app.Name, app.Count, s.countSuited(app))
		}
		taken := map[string]bool{}
		for _, c := range s.LiveContainers(app.Name) {
			if c.Active() && c.Revision == app.Revision {
				if taken[c.Node] {
					return fmt.Errorf("%s runs twice on %s", app.Name, c.Node)
				}
				taken[c.Node] = true
			}
		}
	}
	return nil
}

func resultsAgreeWithProgress(_, s *State) error {
	for _, job := range s.Applications() {
		next, counts, results := 0, map[view.State]int{}, s.Results(&structs.Named{Name: job.Name})
		for _, r := range results {
			if r.First != next {
				return fmt.Errorf("the results of %s skip index %d: %+v", job.Name, next, results)
			}
			counts[r.State] += r.Last - r.First + 1
			next = r.Last + 1
		}
		p := job.Progress
		if job.Kind == structs.Job && (next != job.Count || counts[view.StateSucceeded] != p.Succeeded || counts[view.StateFailed] != p.Failed) {
			return fmt.Errorf("%s has progress %+v and results %+v", job.Name, p, results)
		}
	}
	return nil
}
