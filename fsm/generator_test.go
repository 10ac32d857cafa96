package fsm

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// The names are few, so that commands collide.
var (
	someNodes    = []string{"n1", "n2", "N2", "n3"}
	someApps     = []string{"web", "arena", "bake"}
	someQueues   = []string{"default", "live", "eng", "eng.a", "eng.b"}
	someServices = []string{"web", "db", "DB"}
	someKeys     = []string{"a", "a/b", "a/c", "b"}
	someNodeIDs  = []string{"", "", "00000000-0000-0000-0000-00000000000a", "00000000-0000-0000-0000-00000000000b"}
)

type weightedMove struct {
	weight int
	make   func(*generator) proposal
}

// moves is all that a random log is made of. A new command needs a line here, or appends one from its own test file.
var moves = []weightedMove{
	{1, func(*generator) proposal { return propose(Establish, structs.Cluster{ID: "other", Format: 1}) }},
	{1, func(*generator) proposal { return propose(NoteHandOver, structs.None{}) }},
	{2, func(*generator) proposal { return propose(Reap, structs.None{}) }},
	{2, func(g *generator) proposal { return propose(Silence, structs.Named{Name: pick(g, someNodes...)}) }},
	{2, func(g *generator) proposal {
		return propose(Scale, wire.Scaling{Name: pick(g, someApps...), Count: g.IntN(4)})
	}},
	{2, func(g *generator) proposal {
		return propose(Stop, wire.Stopping{Name: pick(g, someApps...), Force: g.oneIn(2), Delete: g.oneIn(4), ByOperator: g.oneIn(2)})
	}},
	{3, func(g *generator) proposal {
		return propose(Deregister, wire.Deregistration{
			Node: pick(g, someNodes...), ServiceID: pick(g, "", "", "s1", g.container().ID), CheckID: pick(g, "", "", "c1"),
		})
	}},
	{2, func(g *generator) proposal { return propose(DeleteQueue, structs.Named{Name: pick(g, someQueues...)}) }},
	{1, func(g *generator) proposal {
		return propose(Scale, wire.Scaling{Name: pick(g, someApps...), Sizes: &wire.Sizes{Ready: pick[structs.Amount](g, "", "0", "1"), Max: new(g.IntN(4))}})
	}},
	{2, func(g *generator) proposal {
		name := pick(g, someApps...)
		return propose(Autoscale, wire.Autoscaling{Name: name, Generation: g.generation(name), Count: g.IntN(5), Reason: pick(g, "", "load"), Held: pick(g, "", "no data")})
	}},
	{4, (*generator).queueSubmission},
	{6, (*generator).keyOp},
	{6, (*generator).registration},
	{4, (*generator).member},
	{6, (*generator).submission},
	{25, (*generator).round},
	{35, (*generator).report},
}

// generator draws commands that mostly make sense in state, and sometimes do not.
type generator struct {
	*rand.Rand
	state  *State
	serial int
	// known holds the latest containers seen, which a node may go on reporting.
	known []structs.Identity
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) move(s *State) proposal {
	g.state = s
	g.serial++
	total := 0
	for _, m := range moves {
		total += m.weight
	}
	i := 0
	for n := g.IntN(total); n >= moves[i].weight; i++ {
		n -= moves[i].weight
	}
	return moves[i].make(g)
}

func (g *generator) container() *structs.Container {
	if live := slices.DeleteFunc(containers.list(g.state, ""), (*structs.Container).Ended); len(live) > 0 {
		return pick(g, live...)
	}
	return &structs.Container{Identity: structs.Identity{ID: "none", Node: "n1"}}
}

func (g *generator) generation(application string) int {
	if app := g.state.Application(application); app != nil && !g.oneIn(10) {
		return app.Generation
	}
	return 0
}

func (g *generator) keyOp() proposal {
	op := wire.KVOp{
		Verb: pick(g, wire.KVSet, wire.KVSet, wire.KVCAS, wire.KVDelete, wire.KVDeleteCAS, wire.KVDeleteTree),
		Key:  pick(g, someKeys...), Value: pick(g, nil, []byte{}, []byte("x")),
	}
	op.Index = pick(g, 0, g.state.IndexOf(KeyTopic(op.Key)))
	return propose(ApplyKV, op)
}

func (g *generator) registration() proposal {
	r := wire.Registration{SkipNodeUpdate: g.oneIn(3), Node: structs.Node{
		Node: pick(g, someNodes...), ID: pick(g, someNodeIDs...), Address: "127.0.0.9",
		Meta: pick(g, nil, map[string]string{}, map[string]string{"rack": "1", "row": "2"}),
	}}
	id := pick(g, "s1", "s1", "s2", g.container().ID)
	if !g.oneIn(4) {
		r.Service = &structs.NodeService{ID: id, Service: pick(g, someServices...), Tags: pick(g, nil, []string{}, []string{"t"})}
	}
	for range g.IntN(3) {
		r.Checks = append(r.Checks, &structs.HealthCheck{
			CheckID: pick(g, "c1", "c2", structs.SerfCheckID), ServiceID: pick(g, "", id, "s2"), Status: pick(g, structs.Passing, structs.Critical),
			Definition: pick(g, nil, &structs.CheckDefinition{Header: pick(g, map[string][]string{}, map[string][]string{"a": {}, "b": nil})}),
		})
	}
	return propose(Register, r)
}

func (g *generator) member() proposal {
	return propose(RecordMembers, []structs.Member{{
		Name: pick(g, someNodes...), ID: pick(g, someNodeIDs...), Address: "127.0.0.1", Server: pick(g, nil, &structs.ServerInfo{Port: 8300}),
		Status: pick(g, structs.MemberAlive, structs.MemberAlive, structs.MemberAlive, structs.MemberAlive, structs.MemberFailed, structs.MemberGone),
	}})
}

func (g *generator) submission() proposal {
	var in wire.Submission
	for _, i := range g.Perm(len(someApps))[:1+g.IntN(2)] {
		spec := structs.Spec{Kind: structs.Fleet, Name: someApps[i], Template: structs.Template{
			Command:   []string{pick(g, "v1", "v1", "v1", "v2")},
			Resources: structs.Resources{CPU: structs.MilliCPU(300 - 100*i), Memory: structs.Bytes(100+100*i) * structs.MiB},
			Ports:     []structs.Port{{Name: "main", Static: pick(g, 0, 0, 0, 0, 80, 9001)}},
		}}
		if (spec.Name == "bake") != g.oneIn(40) {
			spec.Kind, spec.Count, spec.Transient, spec.Template.Ports = structs.Job, new(3), true, nil
		} else {
			spec.Template.Checks = []structs.Check{{Name: "up"}}
		}
		if spec.Name == "arena" && spec.Kind == structs.Fleet {
			spec.Template.DeletableGates, spec.Template.BackfillDraining = []string{"retired"}, g.state.Format() >= structs.Format2
		}
		g.addMount(&spec)
		if g.addPolicy(&spec); spec.Kind == structs.Fleet {
			g.addUpdate(&spec)
		}
		g.addVolumes(&spec)
		g.addSecrets(&spec)
		if app := g.state.Application(spec.Name); spec.Kind == structs.Job && len(spec.Template.Volumes) == 0 {
			spec.Template.Gang = (app != nil && app.Gang) != g.oneIn(3)
		}
		g.addAllow(&spec)
		in.Specs = append(in.Specs, spec)
	}
	return propose(Submit, in)
}

// addMount mostly keeps the mount that an application has, so that its containers get to run.
func (g *generator) addMount(spec *structs.Spec) {
	t := &spec.Template
	if app := g.state.Application(spec.Name); app != nil && !g.oneIn(6) {
		was := g.state.Template(app.Name, app.Revision)
		t.Image, t.Mounts, t.Disk = was.Image, was.Mounts, was.Disk
	} else if g.oneIn(2) {
		t.Image, t.Disk = "db", pick(g, 0, 0, 0, 40*structs.MiB)
		t.Mounts = []structs.Mount{{Target: "/data", Source: pick(g, "/a", "/a/b", "/c", "/d"), Shared: pick(g, nil, nil, new(true), new(false))}}
	}
}

func (g *generator) addPolicy(spec *structs.Spec) {
	if app := g.state.Application(spec.Name); app != nil && app.Kind == spec.Kind && !g.oneIn(3) {
		spec.Queue, spec.Placing, spec.Batch = app.Queue, app.Placing, app.Batch
		spec.Transient = app.Transient
		return
	}
	spec.Queue = pick(g, pick(g, someQueues...), pick(g, g.state.Queues()...).Name)
	spec.Counted = pick(g, nil, nil, map[string]int{"gpu": 1})
	spec.Constraints = pick(g, nil, nil, nil, []structs.Constraint{{Key: "zone", NotIn: []string{"b"}}})
	if spec.Kind == structs.Job {
		if spec.Retries = g.IntN(2); g.oneIn(3) {
			spec.Transient, spec.Schedule = false, structs.Schedule{Cron: "@hourly", Overlap: pick(g, structs.OverlapSkip, structs.OverlapReplace)}
		}
	} else {
		spec.EveryNode = g.oneIn(4)
	}
}

func (g *generator) queueSubmission() proposal {
	var in wire.Submission
	for _, i := range g.Perm(len(someQueues))[:1+g.IntN(2)] {
		q := structs.QueueSpec{
			Name: someQueues[i], Max: structs.Evenly(pick(g, structs.Whole, structs.Whole*6/10)), Stopped: g.oneIn(15), MaxApplications: pick(g, 0, 0, 0, 1),
		}
		if q.Name != structs.DefaultQueue {
			q.Guarantee = structs.Evenly(pick(g, 0, structs.Whole*3/10, structs.Whole*6/10))
		}
		if q.Name != "eng" || g.oneIn(10) {
			q.ReclaimAfter, q.MaxGrace = pick(g, 0, structs.Second, structs.Second), pick(g, 0, 0, structs.Second)
		}
		if g.oneIn(6) {
			q.Pool = map[string]string{"zone": pick(g, "a", "a", "b")}
		}
		in.Queues = append(in.Queues, q)
	}
	return propose(Submit, in)
}

func (g *generator) round() proposal {
	var round wire.Round
	for i := range g.IntN(4) {
		p := wire.Placement{Container: fmt.Sprintf("c%d-%d", g.serial, i), Application: pick(g, someApps...), Node: pick(g, someNodes...)}
		p.Generation, p.Index = g.generation(p.Application), g.IntN(4)
		if app := g.state.Application(p.Application); app != nil && !g.oneIn(4) {
			p.Index = pick(g, append([]structs.Rerun{{Index: app.Progress.Next}}, app.Progress.Again...)...).Index
		}
		if g.oneIn(20) {
			p.Container = g.container().ID
		}
		round.Placements = append(round.Placements, p)
	}
	if c := g.container(); g.oneIn(3) {
		round.Removals = []wire.Removal{{
			Container: c.ID, Generation: g.generation(c.Application), IfSilent: g.oneIn(5) || c.SilentSince != 0, Drain: structs.Drain{Reason: "test", Force: g.oneIn(6), Outcome: pick(g, "", "", structs.PhaseFailed)},
		}}
		if d := &round.Removals[0].Drain; g.state.IsDraining(c.Node) {
			d.Reason = structs.DrainedReason(c.Node)
		} else if g.oneIn(3) {
			d.Successor = c.Revision + 1
		}
		round.Reasons = []wire.Reason{{Application: c.Application, Waiting: pick(g, "", "no room")}}
	}
	if c := g.container(); g.oneIn(3) {
		step := pick(g, wire.StepWarn, wire.StepWarn, wire.StepTake, wire.StepSpare)
		if c.Notice != nil && !g.oneIn(4) {
			step = wire.StepTake
		}
		round.Preemptions = []wire.Preemption{{Container: c.ID, For: "live", Step: step}}
	}
	if g.oneIn(6) {
		round.Delistings = []string{pick(g, someNodes...)}
	}
	if job := g.state.Application("bake"); job != nil && g.oneIn(6) {
		round.Firings = []wire.Firing{{Application: job.Name, Generation: g.generation(job.Name), Due: job.FiredAt + structs.Time(g.IntN(3))}}
	}
	return propose(ApplyRound, round)
}

func (g *generator) report() proposal {
	r := wire.Report{Node: pick(g, someNodes...), Run: "run", Follows: "other", Sequence: uint64(g.serial)}
	if g.oneIn(30) {
		r.Run, r.Sequence = pick(g, "run", "other"), 1
	}
	if g.oneIn(3) {
		r.Fingerprint = &structs.Fingerprint{
			Address: "127.0.0.1", Capacity: structs.Resources{CPU: structs.Core, Memory: 1000 * structs.MiB},
			PortRange: structs.PortRange{First: 9000, Last: pick(g, 9001, 9003)}, Leaving: g.oneIn(15),
			Meta: map[string]string{"zone": pick(g, "a", "a", "a", "b")}, Counted: map[string]int{"gpu": 2}, Devices: structs.Devices{"gpu": {"x", "y"}},
			Allows: structs.Allowance{Images: true, Paths: structs.Roots{"/"}}, Features: structs.Features, DiskCapacity: 100 * structs.MiB,
		}
		if g.oneIn(10) {
			r.Volumes = []structs.VolumeSet{*g.volumeSet()}
		}
	}
	for _, c := range g.state.liveOn(r.Node) {
		if g.known = append(g.known[max(0, len(g.known)-50):], c.Identity); !g.oneIn(12) {
			r.Containers = append(r.Containers, g.observation(c.Identity, c.Stop != nil || c.Application == "bake"))
		} else if r.Fingerprint != nil && g.oneIn(2) {
			r.Deferred = append(r.Deferred, c.ID)
		}
	}
	if len(g.known) > 0 && g.oneIn(4) {
		stray := pick(g, g.known...)
		if !slices.ContainsFunc(r.Containers, func(item wire.ContainerReport) bool { return item.ID == stray.ID }) {
			r.Containers = append(r.Containers, g.observation(stray, false))
		}
	}
	if g.state.Format() == structs.Format1 {
		r = r.InFirstFormat()
	}
	return propose(ApplyReport, r)
}

func (g *generator) observation(c structs.Identity, ending bool) wire.ContainerReport {
	item := wire.ContainerReport{
		ID: c.ID, Identity: &c, Process: structs.Process{PID: 7, StartedAt: 1, Orphaned: g.oneIn(60)},
		Conditions: []structs.Condition{{Name: "up", True: !g.oneIn(4)}, {Name: "retired", True: g.oneIn(6)}}[:g.IntN(3)],
	}
	if g.oneIn(5) {
		item.Inputs = &structs.InputStatus{Secrets: pick(g, "", "old"), Changed: pick(g, "", "", "conf")}
	}
	if g.oneIn(60) {
		item.Unfit = &wire.Unfit{Reason: "test", Evicted: g.oneIn(2)}
	}
	if ending && g.oneIn(2) || g.oneIn(15) {
		item.Process.Exit = &structs.Exit{Code: pick(g, 0, 0, 1, structs.ExitUnknown)}
		item.Process.Consumed = pick(g, nil, &structs.Consumption{Elapsed: structs.Second, CPUTime: structs.Second, PeakMemory: structs.MiB})
	}
	return item
}
