package fsm

import (
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
)

// ExternalTopic covers an external application.
func ExternalTopic(id *structs.ApplicationID) Topic { return ApplicationTopic(id.Name()) }

// ApplicationReport describes an external application, or returns nil if there is none.
func (s *State) ApplicationReport(id *structs.ApplicationID) *view.ApplicationReport {
	app := s.External(*id)
	if app == nil {
		return nil
	}
	report := s.reportOf(app)
	if app.External.Unmanaged && app.Unfinished() {
		report.Secret = s.SigningKey().Secret(app.AttemptID().String())
	}
	return &report
}

// ApplicationReports describes every external application.
func (s *State) ApplicationReports() (reports []view.ApplicationReport) {
	for app := range applications.scan(s, "") {
		if app.External != nil {
			reports = append(reports, s.reportOf(app))
		}
	}
	return reports
}

func (s *State) reportOf(app *structs.Application) view.ApplicationReport {
	report := view.ReportOf(app, s.LiveContainers(app.Name))
	if master := s.masterOf(app); master != nil {
		report.Master = new(view.ReportOfGrant(master))
	}
	return report
}

// NodeReports describes the nodes that take work, by name.
func (s *State) NodeReports() (reports []view.NodeReport) {
	for w := range workers.scan(s, "") {
		reports = append(reports, s.NodeReport(w))
	}
	return reports
}

// NodeReport describes one worker.
func (s *State) NodeReport(w *structs.Worker) view.NodeReport {
	return view.NodeReport{
		Node: w.Node, Address: w.Address, Rack: w.Rack(), Used: w.Used, Capacity: w.Capacity, Containers: len(s.liveOn(w.Node)), Trouble: w.Trouble(),
		Meta: w.Meta,
	}
}

// Sizes returns the bounds of a container.
func (s *State) Sizes() structs.Sizes {
	sizes := structs.Sizes{Min: structs.Resources{CPU: 1, Memory: structs.MiB}}
	for w := range workers.scan(s, "") {
		sizes.Max = structs.Resources{CPU: max(sizes.Max.CPU, w.Capacity.CPU), Memory: max(sizes.Max.Memory, w.Capacity.Memory)}
	}
	return sizes
}

// Headroom returns how much more a queue could have now: what is free or guaranteed to it, within every max above it.
func (s *State) Headroom(queue string) (room structs.Resources) {
	for w := range workers.scan(s, "") {
		if w.Trouble() == structs.Fits {
			room = room.Plus(w.Available())
		}
	}
	capacity := s.capacity()
	owed := s.bounds(queue, capacity).Guarantee.Minus(s.Queue(queue).Used)
	room = structs.Resources{CPU: max(room.CPU, owed.CPU), Memory: max(room.Memory, owed.Memory)}
	for name := range structs.QueuePath(queue) {
		left := s.bounds(name, capacity).Max.Minus(s.Queue(name).Used)
		room = structs.Resources{CPU: max(min(room.CPU, left.CPU), 0), Memory: max(min(room.Memory, left.Memory), 0)}
	}
	return room
}
