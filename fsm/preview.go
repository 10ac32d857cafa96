package fsm

import "github.com/muster-cluster/muster/structs"

// Preview says what Submit would do, or how it would refuse. It runs that command on a copy of the state.
func (s *State) Preview(submission *structs.Submission, now structs.Time) ([]structs.Preview, error) {
	// The log would turn empty lists into nil ones, which Submit tells apart.
	var in structs.Submission
	encoded, err := structs.Stored.Marshal(submission)
	if err == nil {
		err = structs.Stored.Unmarshal(encoded, &in)
	}
	if err != nil {
		return nil, err
	}
	after := &tx{State: s.fork(), now: now}
	after.index++
	applied, err := Submit.apply(after, &in)
	if err != nil {
		return nil, err
	}
	previews := make([]structs.Preview, len(applied))
	for i, a := range applied {
		p := &previews[i]
		*p = structs.Preview{Kind: a.Kind, Name: a.Name, Action: a.Action}
		if a.Kind != structs.QueueKind {
			s.previewApplication(p, after.State)
		} else if before := s.Queue(a.Name); before != nil {
			p.Changes = structs.DiffQueues(before.QueueSpec, after.Queue(a.Name).QueueSpec)
		}
	}
	return previews, nil
}

func (s *State) previewApplication(p *structs.Preview, after *State) {
	before, app := s.Application(p.Name), after.Application(p.Name)
	if before != nil {
		p.Changes = structs.DiffSpecs(s.specOf(before), after.specOf(app))
	}
	outdated := 0
	for _, c := range after.LiveContainers(app.Name) {
		switch {
		case !c.Active():
		case c.Revision == app.Revision && c.Attempt == app.Attempt:
			p.Keep++
		case c.Held():
			p.Held++
			fallthrough
		default:
			outdated++
		}
	}
	if app.Kind == structs.Job {
		p.Stop, p.Runs = outdated, before == nil || app.Attempt != before.Attempt
		return
	}
	p.Start, p.Stop = max(app.Count-p.Keep-outdated, 0), max(p.Keep+outdated-app.Count, 0)
	p.Keep = min(p.Keep, app.Count)
	p.Replace, p.Strategy = app.Count-p.Keep-p.Start, app.Update.Strategy
}
