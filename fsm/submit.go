package fsm

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// Submit creates or changes queues and applications, all or none.
var Submit = newCommand(10, "submit applications", 1, func(tx *tx, in *wire.Submission) ([]wire.Applied, error) {
	applied, err := defineQueues(tx, in.Queues, in.Expect.Queues)
	if err != nil {
		return nil, err
	}
	onDemand := tx.onDemand(in)
	for i := range in.Specs {
		spec := &in.Specs[i]
		before := cmp.Or(tx.Application(spec.Name), &structs.Application{Kind: spec.Kind})
		if err := wire.CheckExpected(in.Expect.Specs, before.Kind, spec.Name, before.SpecIndex); err != nil {
			return nil, err
		}
		action, err := submit(tx, spec, in.User, onDemand(spec.Name))
		if err != nil {
			return nil, err
		}
		app := tx.Application(spec.Name)
		applied = append(applied, wire.Applied{Kind: app.Kind, Name: app.Name, Action: action, Revision: app.Revision, SpecIndex: app.SpecIndex})
		applied[len(applied)-1].OnDemand = onDemand(spec.Name) && !app.Scheduled()
	}
	if tx.Format() >= structs.Format2 {
		for i := range applied {
			applied[i].At = tx.now
		}
	}
	// This comes last, so that one submission can give a queue children and move its applications to them.
	if err := cmp.Or(checkParents(tx, in.Queues), settleOrder(tx, in.Specs), tx.checkSchedules(in.Specs)); err != nil {
		return nil, err
	}
	return applied, nil
})

func submit(tx *tx, spec *structs.Spec, user string, onDemand bool) (action string, err error) {
	if err := tx.checkLeaf(spec.Queue); err != nil {
		return "", fmt.Errorf("%s %q: %w", spec.Kind, spec.Name, err)
	}
	before := tx.Application(spec.Name)
	app, action := &structs.Application{Name: spec.Name, Kind: spec.Kind, User: user, Count: 1, CreatedAt: tx.now}, "created"
	switch {
	case before == nil:
		before = &structs.Application{Stopped: true}
	case before.Deleting:
		return "", beingDeleted(before)
	case before.Run != nil:
		return "", structs.Errorf(structs.Conflict, "%q is a run of job %q, and cannot be changed; apply that job, or pick another name", spec.Name, before.Run.Job)
	case before.Kind != spec.Kind:
		return "", structs.Errorf(structs.Conflict, "%q is a %s; delete it before applying a %s of that name", spec.Name, before.Kind, spec.Kind)
	default:
		app, action = new(*before), "updated"
	}

	unsaid := tx.checkStillShared(before, spec)
	adoptSpec(tx, app, spec)
	if err := cmp.Or(tx.checkSharing(app), unsaid, tx.checkAllow(spec), handOverVolumes(tx, app)); err != nil {
		return "", err
	}
	if allowMoves(tx, app.Name, app.Constraints) {
		app.Generation++
	}
	if app.Kind == structs.Job {
		reviseJob(tx, before, app, onDemand)
	} else {
		app.Attempt = 1
	}
	if app.EndedAt == 0 || onDemand {
		app.Stopped, app.Force = false, false
	}
	if before.Stopped && app.Unfinished() || app.IsAwaiting() && !slices.Equal(app.After, before.After) {
		beginWait(tx, app)
	}
	if reflect.DeepEqual(app, before) {
		if app.Crashes.InARow > 0 && tx.Format() >= structs.Format2 { // whoever applies it again has mended something
			note(tx, app, "applied again, so its crashes are forgotten")
			putDesired(tx, app)
		}
		return "unchanged", nil
	}
	if err := enterQueue(tx, before, app); err != nil {
		return "", err
	}
	note(tx, app, "%s: revision %d, count %d", action, app.Revision, app.Count)
	if putDesired(tx, app); app.Queue != before.Queue {
		followPool(tx, app)
	}
	return action, nil
}

// adoptSpec copies the settings. A change to those that a container is made by makes a new revision.
func adoptSpec(tx *tx, app *structs.Application, spec *structs.Spec) {
	next := structs.Revision{Terms: spec.Terms(), Template: spec.Template, CoversVolumes: tx.Format() >= structs.Format2 && app.Kind == structs.Fleet}
	app.Options = spec.Options
	if current := refreshLogin(tx, tx.revision(app.Name, app.Revision), &next.Template); current == nil {
		revise(tx, app, next, "created")
	} else if next.Restart = current.Restart; !current.Same(&next) {
		if current.SameProcess(&next) { // what runs already must still be able to start
			next.CoversVolumes = current.CoversVolumes
		}
		revise(tx, app, next, "applied")
	}
	app.Queue, app.Transient, app.Gang, app.Parameterized = spec.Queue, spec.Transient, spec.Template.Gang, len(spec.Template.Parameters) > 0
	app.Priority, app.Placing, app.Batch = spec.Priority, spec.Placing, spec.Batch
	switch {
	case spec.Count != nil:
		app.Count = *spec.Count
	case app.EveryNode:
		app.Count = tx.countSuited(app)
	}
	adoptScaling(tx, app, spec.Buffer)
	app.Labels, app.Buffer, app.Update, app.CountGiven = spec.Labels, spec.Buffer, spec.Update, spec.Count != nil
}

// refreshLogin keeps a registry's login, which may change every few hours, from making a new revision. It returns
// the revision, which may be nil. Only a node too old to be sent the login with each container reads this copy.
func refreshLogin(tx *tx, r *structs.Revision, applied *structs.Template) *structs.Revision {
	key := applied.ImageAuthKV
	if r == nil || tx.Format() < structs.Format2 || r.Template.ImageAuthKV != key || r.Template.ImageLogin() == applied.ImageLogin() ||
		slices.Contains(r.Template.ProcessKeys(), key) {
		return r
	}
	r = new(*r)
	values := map[string]string{}
	maps.Copy(values, r.Template.Resolved.Values)
	values[key], r.Template.Resolved.Values = string(applied.ImageLogin()), values
	revisions.put(tx, r)
	return r
}

// Preview says what Submit would do, or how it would refuse. It runs that command on a copy of the state.
func (s *State) Preview(submission *wire.Submission, now structs.Time) ([]view.Preview, error) {
	// The log would turn empty lists into nil ones, which Submit tells apart.
	var in wire.Submission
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
	previews := make([]view.Preview, len(applied))
	for i, a := range applied {
		p := &previews[i]
		*p = view.Preview{Kind: a.Kind, Name: a.Name, Action: a.Action}
		if a.Kind != structs.QueueKind {
			s.previewApplication(p, after.State)
			continue
		}
		queue := after.Queue(a.Name)
		if before := s.Queue(a.Name); before != nil {
			p.Changes = view.DiffQueues(before.QueueSpec, queue.QueueSpec)
			for _, fleet := range everyNodeFleets.list(after.State, "") {
				if !maps.Equal(before.Pool, queue.Pool) && strings.HasPrefix(fleet.Queue+".", a.Name+".") {
					s.previewLeavingPool(p, fleet, after.State)
				}
			}
		}
		if len(queue.Pool) > 0 && queue.PoolCapacity != nil && queue.PoolCapacity.IsZero() {
			p.Warnings = []string{"no node that takes work is in its pool, so nothing in it would run; compare the pool with the nodes' -node-meta"}
		}
	}
	return previews, nil
}

func (s *State) previewApplication(p *view.Preview, after *State) {
	before, app := s.Application(p.Name), after.Application(p.Name)
	if before != nil {
		p.Changes = view.DiffSpecs(s.specOf(before), after.specOf(app))
	}
	template := after.Template(app.Name, app.Revision)
	p.NextRuns, p.Warnings = nextRuns(app), slices.Concat(after.placingWarnings(app), after.upstreamWarnings(app.Name, template, true), after.allowWarnings(template), after.peerWarnings(app), after.orderWarnings(app))
	if app.Counted[structs.GPU] > 0 && template.SetsVariable(structs.EnvCUDADevices) {
		p.Warnings = append(p.Warnings, "on a node whose GPUs have IDs, those that it is granted replace its own "+structs.EnvCUDADevices+"; remove that")
	}
	for _, name := range template.Resolved.TemplateSecrets {
		if s.Secret(name) == nil {
			p.Warnings = append(p.Warnings, fmt.Sprintf("a template that reads it would wait, since %v", structs.NoSuchSecret(name)))
		}
	}
	if before != nil && before.Queue != app.Queue {
		p.Warnings = slices.Insert(p.Warnings, 0, fmt.Sprintf("it would move from queue %s to queue %s, whose share it would then use, and whose administrators would manage it", before.Queue, app.Queue))
	}
	s.previewLeavingPool(p, app, after)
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
		p.Stop, p.Runs = outdated, (before == nil || app.Attempt != before.Attempt) && (!app.Idle || app.Scheduled())
		return
	}
	p.Start, p.Stop = max(app.Count-p.Keep-outdated, 0), p.Stop+max(p.Keep+outdated-app.Count, 0)
	p.Keep = min(p.Keep, app.Count)
	p.Replace, p.Strategy = app.Count-p.Keep-p.Start, app.Update.Strategy
}

// previewLeavingPool counts the containers that followPool has removed.
func (s *State) previewLeavingPool(p *view.Preview, app *structs.Application, after *State) {
	if !app.EveryNode {
		return
	}
	for _, c := range after.LiveContainers(app.Name) {
		if !c.Active() && s.Container(c.ID).Active() {
			if p.Stop++; c.Held() {
				p.Held++
			}
		}
	}
}

// previewedRuns is enough to tell a daily schedule from an hourly one.
const previewedRuns = 3

func nextRuns(job *structs.Application) (runs []structs.Time) {
	for at := job.FiredAt; job.Scheduled() && len(runs) < previewedRuns; {
		if at = job.Schedule.Next(at); at == 0 {
			break
		}
		runs = append(runs, at)
	}
	return runs
}

func (s *State) placingWarnings(app *structs.Application) (warnings []string) {
	all := s.Workers()
	need := s.Need(app, app.Revision)
	for _, v := range need.Volumes {
		need.VolumeDisk += v.Size
	}
	if why := whyNoneFits(all, need); why != "" {
		warnings = append(warnings, why)
	}
	warnings = append(warnings, s.volumeWarnings(app, need.Volumes)...)
	hasKey := func(w *structs.Worker) bool {
		_, has := w.Value(app.Spread)
		return has
	}
	if app.Spread != "" && len(all) > 0 && !slices.ContainsFunc(all, hasKey) {
		warnings = append(warnings, fmt.Sprintf("no node has the -node-meta key %q, so spread would do nothing", app.Spread))
	}
	return warnings
}

// whyNoneFits returns "" if some worker could grant the need, were it empty.
func whyNoneFits(workers []*structs.Worker, need structs.Need) string {
	if len(workers) == 0 {
		return "no node takes work, so it would wait"
	}
	var largest structs.Resources
	refusals := map[structs.Refusal]int{}
	for _, w := range workers {
		refusal := w.AtBest().Refuses(need)
		if refusal == structs.Fits {
			return ""
		}
		refusals[refusal]++
		largest = structs.Resources{CPU: max(largest.CPU, w.Capacity.CPU), Memory: max(largest.Memory, w.Capacity.Memory)}
	}
	why := fmt.Sprintf("no node could fit a container of %s, even if empty: %s", need.Resources,
		structs.ListRefusals(refusals))
	if !need.Resources.Within(largest) {
		why += "; the most that any offers is " + largest.String()
	}
	if need.Resources.CPU > largest.CPU && need.Resources.CPU >= 100*structs.Core {
		why += fmt.Sprintf(`; cpu counts cores, so for thousandths write "%sm"`, need.Resources.CPU)
	}
	return why
}
