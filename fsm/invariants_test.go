package fsm

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// invariants must hold across every command.
var invariants = []func(before, after *State) error{
	accountsAddUp, nothingIsGrantedTwice, eachJobIndexIsInOnePlace, catalogHasNoOrphans, passingMeansReady, heldIsNotStopped,
	queuesAddUp, queuesFormATree, placementsRespectMax, heldIsReclaimedOnlyAfterNotice, everyNodeIsCounted, resultsAgreeWithProgress,
	writersAddUp, oneWriter, stateKeepsToItsFormat, countsMatchTheRows, overviewAgreesWithStatuses,
}

func accountsAddUp(_, s *State) error {
	onNode, gpus, ports := map[string]structs.Resources{}, map[string]int{}, map[string][]int{}
	leases := map[string][]structs.Lease{}
	for c := range containers.scan(s, "") {
		if !c.Ended() {
			leases[structs.Fold(c.Node)] = append(leases[structs.Fold(c.Node)], c.Lease)
		}
	}
	for _, set := range s.VolumeSets("") {
		if set.Move != nil {
			leases[structs.Fold(set.Move.Node)] = append(leases[structs.Fold(set.Move.Node)], set.Move.Lease)
		}
	}
	for node, granted := range leases {
		if s.Worker(node) == nil {
			return fmt.Errorf("%s has leases, and is no worker", node)
		}
		for _, a := range granted {
			onNode[node], gpus[node] = onNode[node].Plus(a.Resources), gpus[node]+a.Counted["gpu"]
			for _, port := range a.Ports {
				ports[node] = append(ports[node], port.Number)
			}
		}
	}
	for _, w := range s.Workers() {
		node := structs.Fold(w.Node)
		if slices.Sort(ports[node]); w.Used != onNode[node] || w.UsedCounted["gpu"] != gpus[node] || !slices.Equal(w.UsedPorts, ports[node]) {
			return fmt.Errorf("%s counts %s %v, and has leased %s %v", node, w.Used, w.UsedPorts, onNode[node], ports[node])
		}
	}
	return nil
}

// nothingIsGrantedTwice looks at placements only, since an adopted or restored container takes its room unasked.
func nothingIsGrantedTwice(before, s *State) error {
	for c := range containers.scan(s, "") {
		if before.Container(c.ID) != nil || c.Revision == 0 || s.Epoch() != before.Epoch() {
			continue
		}
		w := s.Worker(c.Node)
		if free := w.Available(); free.CPU < 0 || free.Memory < 0 || c.Counted != nil && w.UsedCounted["gpu"] > w.Counted["gpu"] {
			return fmt.Errorf("%s overfills %s", c.ID, c.Node)
		}
		for _, port := range c.Ports {
			if i := slices.Index(w.UsedPorts, port.Number); slices.Contains(w.UsedPorts[i+1:], port.Number) {
				return fmt.Errorf("%s got port %d, which was taken", c.ID, port.Number)
			}
		}
	}
	return nil
}

func eachJobIndexIsInOnePlace(_, s *State) error {
	for _, job := range s.Applications() {
		if job.Kind != structs.Job {
			continue
		}
		p, open := job.Progress, []int(nil)
		for _, rerun := range p.Again {
			open = append(open, rerun.Index)
		}
		for _, c := range s.LiveContainers(job.Name) {
			if c.Active() && c.Attempt == job.Attempt {
				open = append(open, c.Index)
			}
		}
		slices.Sort(open)
		done := p.Succeeded + p.Failed
		if len(open)+done != p.Next || len(slices.Compact(open))+done != p.Next || p.Next > job.Count || (done == job.Count) != (job.EndedAt != 0) {
			return fmt.Errorf("job %s has progress %+v, open indexes %v and end %d", job.Name, p, open, job.EndedAt)
		}
	}
	return nil
}

func catalogHasNoOrphans(_, s *State) error {
	for service := range services.scan(s, "") {
		if s.Node(service.Node) == nil {
			return fmt.Errorf("service %s lacks node %s", service.ID, service.Node)
		}
	}
	for check := range checks.scan(s, "") {
		service := services.get(s, onNode(check.Node, check.ServiceID))
		if s.Node(check.Node) == nil || check.ServiceID != "" && (service == nil || service.Service != check.ServiceName) {
			return fmt.Errorf("check %s lacks its node or service", check.CheckID)
		}
		if service != nil && (service.Owner == structs.OwnedByContainer) != (check.Owner == structs.OwnedByContainer) {
			return fmt.Errorf("check %s is owned by %q, and its service by %q", check.CheckID, check.Owner, service.Owner)
		}
	}
	return nil
}

func passingMeansReady(_, s *State) error {
	for service := range services.scan(s, "") {
		if service.Owner == structs.OwnedByContainer && s.Container(service.ID) == nil {
			return fmt.Errorf("the catalog lists %s, which is gone", service.ID)
		}
	}
	for c := range containers.scan(s, "") {
		service := services.get(s, onNode(c.Node, c.ID))
		listed := service != nil && service.Owner == structs.OwnedByContainer
		passing := listed && view.CheckServiceNode{Checks: s.checksOf(c.Node, c.ID)}.Health() == structs.Passing
		inFleet := c.Revision != 0 && s.Application(c.Application).Kind == structs.Fleet
		due := inFleet && c.LastReady() && (c.SilentSince == 0 || s.Worker(c.Node).Listed)
		if deferred := c.SilentSince != 0 && !c.Ended() && s.Worker(c.Node).SilentSince == 0; deferred {
			due = passing && c.LastReady()
		}
		if passing != due || listed && c.Stop != nil {
			return fmt.Errorf("%s is %s; ready %t, listed %t, passing %t", c.ID, c.Phase(), c.Ready(), listed, passing)
		}
	}
	return nil
}

func heldIsNotStopped(before, s *State) error {
	for c := range containers.scan(s, "") {
		was := before.Container(c.ID)
		if was == nil || was.Stop != nil || c.Stop == nil || c.Drain.Force {
			continue
		}
		// A container that was given up has no order to stop, and a snapshot may have one that it got before. To restore that gives none.
		if was.Ended() && c.Ended() && s.Epoch() != before.Epoch() {
			continue
		}
		if c.Held() {
			return fmt.Errorf("%s is held, and was told to stop because %s", c.ID, c.Drain.Reason)
		}
		if was.WasReady && !c.WasReady && was.CreateIndex == c.CreateIndex { // else it was forgotten, and adopted anew
			return fmt.Errorf("%s was told to stop as if it had never been ready", c.ID)
		}
	}
	return nil
}

// question is a read with the topic that covers it.
type question struct {
	topic Topic
	ask   func(*State) any
}

func questions() []question {
	racked := &wire.NodeFilter{NodeMeta: map[string]string{"rack": "1"}}
	all := []question{
		{AllNodes, func(s *State) any { return s.Nodes(&wire.NodeFilter{}) }},
		{AllServices, func(s *State) any { return []any{s.ServiceTags(&wire.NodeFilter{}), s.ServiceTags(racked)} }},
		{AllApplications, func(s *State) any { return []any{s.Statuses(), containers.list(s, "")} }},
		{AllWorkers, func(s *State) any { return s.Workers() }},
		{AllVolumes, func(s *State) any { return s.VolumeSets("") }},
		{AllSecrets, func(s *State) any { return s.Secrets("") }},
		{AllQueues, func(s *State) any { return s.QueueStatuses() }},
	}
	all = append(all, append(meshQuestions(), peeringQuestions()...)...)
	for _, name := range someNodes {
		all = append(all, question{NodeTopic(name), func(s *State) any { return s.NodeServices(&wire.NodeQuery{Name: name}) }})
	}
	for _, name := range []string{"web", "arena", "db", structs.ServerService} {
		all = append(all, question{ServiceTopic(name), func(s *State) any { return s.Instances(&wire.ServiceQuery{Service: name}) }})
	}
	for _, name := range someApps {
		q := &wire.ContainerQuery{Application: name}
		all = append(all, question{ContainersTopic(q), func(s *State) any {
			return []any{s.Status(&structs.Named{Name: name}), s.Containers(q), s.Results(&structs.Named{Name: name})}
		}})
	}
	for _, q := range []*wire.KVQuery{{Key: "a"}, {Key: "a/b"}, {Key: "a/", Prefix: true}, {Prefix: true}} {
		all = append(all, question{KVTopic(q), func(s *State) any { return s.KV(q) }})
	}
	return all
}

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
	for _, zone := range []string{"a", "b"} {
		guaranteed := map[string]structs.Percent{}
		for _, q := range s.Queues() {
			parent := structs.ParentQueue(q.Name)
			if cmp.Or(q.Pool["zone"], zone) == zone {
				guaranteed[parent] += q.Guarantee.CPU
			}
			if guaranteed[parent] > structs.Whole || parent != "" && s.Queue(parent) == nil {
				return fmt.Errorf("queue %s lacks its parent, or is guaranteed %s of zone %s with its siblings", q.Name, guaranteed[parent], zone)
			}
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
			if q, limit := s.Queue(name), s.bounds(s.Queue(name)).Max; q.Capped() && !s.usedBy(q).For(c.Quantity()).Within(limit) {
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
