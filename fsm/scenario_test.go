package fsm

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

var rewrite = flag.Bool("rewrite", false, "write what the scenarios give into their files")

// A scenario has comments and commands; under each command, indented, is its
// result and what it changed. A command is a verb, names, and name=value options.
func TestScenarios(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("there are no scenarios")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := os.ReadFile(path)
			testutil.Must(t, err)
			m, got := newMachine(t), ""
			for line := range strings.Lines(string(want)) {
				if !strings.HasPrefix(line, "  ") {
					got += line + m.play(line)
				}
			}
			if *rewrite {
				err = os.WriteFile(path, []byte(got), 0o644)
			} else if got != string(want) {
				t.Errorf("the scenario went otherwise; run with -rewrite and read the diff:\n%s", got)
			}
			testutil.Must(t, err)
		})
	}
}

// specIndexes finds the last fields of each Applied, which would change with every line that is added above it.
var specIndexes = regexp.MustCompile(`((?:created|updated|unchanged) \d+) \d+ [^}]+}`)

func (m *machine) play(line string) (output string) {
	if line == "\n" || line[0] == '#' {
		return ""
	}
	words, opts := []string{}, options{}
	for word := range strings.FieldsSeq(line) {
		if name, value, ok := strings.Cut(word, "="); ok {
			opts[name] = value
		} else {
			words = append(words, word)
		}
	}
	before := describeAll(m.State())
	switch result := specIndexes.ReplaceAllString(m.do(m.read(words[0], words[1:], opts)), "$1}"); {
	case slices.Contains([]string{"place", "delist", "preempt", "fire", "move"}, words[0]) && result == "1":
		output = "  refused\n"
	case !slices.Contains([]string{"{}", "0", "null"}, result):
		output = "  " + result + "\n"
	}
	after := describeAll(m.State())
	for key := range before {
		after[key] = cmp.Or(after[key], "gone")
	}
	for _, key := range slices.Sorted(maps.Keys(after)) {
		if after[key] != before[key] {
			output += "  " + key + ": " + after[key] + "\n"
		}
	}
	return output
}

type options map[string]string

func (o options) number(name string, fallback int) int {
	if n, err := strconv.Atoi(o[name]); err == nil {
		return n
	}
	return fallback
}

func (m *machine) read(verb string, names []string, o options) proposal {
	s, name, force := m.State(), names[0], slices.Contains(names, "force")
	switch verb {
	case "join": // NODE
		return setMember(name, structs.MemberAlive)
	case "fail": // NODE
		return setMember(name, structs.MemberFailed)
	case "delist": // NODE
		return propose(ApplyRound, wire.Round{Delistings: []string{name}})
	case "leave": // NODE
		return setMember(name, structs.MemberGone)
	case "silence": // NODE
		return propose(Silence, structs.Named{Name: name})
	case "register": // NODE service=, with a critical check
		return propose(Register, wire.Registration{
			Node: structs.Node{Node: name}, SkipNodeUpdate: true, Service: &structs.NodeService{Service: o["service"]},
			Checks: []*structs.HealthCheck{{Name: "outside", ServiceID: o["service"]}},
		})
	case "deregister": // NODE [service=]
		return propose(Deregister, wire.Deregistration{Node: name, ServiceID: o["service"]})
	case "report", "full-report": // NODE CONTAINER... [run=] [follows=] [exit=] [CONDITION=]
		return m.report(verb == "full-report", name, names[1:], o)
	case "fleet", "job": // NAME [count=] [command=] [static=] [check=] [gate=] [queue=] [retries=] [schedule=] [transient=] [strategy=] [mount=] [shared=] [grace=] [in=] [not_in=]
		return submitOne(scenarioSpec(structs.Kind(verb), name, o))
	case "queue": // NAME [stopped] [guarantee=] [max=] [max_applications=] [reclaim_after=], with percentages and seconds
		return propose(Submit, wire.Submission{Queues: []structs.QueueSpec{{
			Name: name, Stopped: slices.Contains(names, "stopped"), MaxApplications: o.number("max_applications", 0),
			Guarantee: structs.Evenly(structs.Percent(100 * o.number("guarantee", 0))), Max: structs.Evenly(structs.Percent(100 * o.number("max", 0))),
			ReclaimAfter: structs.Duration(o.number("reclaim_after", 0)) * structs.Second,
		}}})
	case "delete-queue": // NAME
		return propose(DeleteQueue, structs.Named{Name: name})
	case "preempt": // CONTAINER STEP
		return propose(ApplyRound, wire.Round{Preemptions: []wire.Preemption{{Container: name, For: "other", Step: wire.Step(names[1])}}})
	case "fire": // NAME hour=
		return propose(ApplyRound, wire.Round{Firings: []wire.Firing{{
			Application: name, Generation: s.Application(name).Generation, Due: structs.Time(o.number("hour", 0)) * structs.Time(structs.Hour),
		}}})
	case "move": // NAME stall|abandon|finish|recover
		step := map[string]wire.Move{"stall": {Headway: &structs.RolloutProgress{StalledSince: 1}}, "abandon": {Abandon: true}, "finish": {Finish: true}, "recover": {Recover: true}}[names[1]]
		step.Application, step.Generation = name, s.Application(name).Generation
		return propose(ApplyRound, wire.Round{Moves: []wire.Move{step}})
	case "drain-node": // NODE [deadline=], in seconds
		draining := wire.Draining{Node: name}
		if o["deadline"] != "" {
			draining.Deadline = new(structs.Duration(o.number("deadline", 0)) * structs.Second)
		}
		return propose(DrainNode, draining)
	case "clear": // NODE
		return propose(ClearNode, structs.Named{Name: name})
	case "promote", "rollback", "restart": // NAME [to=] [expect=]
		return propose(Steer, wire.Steering{Name: name, Steer: wire.Steer(verb), Revision: o.number("to", 0), Expect: o.number("expect", 0)})
	case "scale": // NAME count=
		return propose(Scale, wire.Scaling{Name: name, Count: o.number("count", 0)})
	case "stop", "delete": // NAME [force] [operator]
		return propose(Stop, wire.Stopping{Name: name, Force: force, Delete: verb == "delete", ByOperator: slices.Contains(names, "operator")})
	case "place": // APPLICATION-SUFFIX NODE [index=] [generation=] [revision=]
		app, _, _ := strings.Cut(name, "-")
		return propose(ApplyRound, wire.Round{Placements: []wire.Placement{{
			Container: name, Application: app, Node: names[1], Revision: o.number("revision", 0),
			Index: o.number("index", 0), Generation: o.number("generation", s.Application(app).Generation),
		}}})
	case "drain": // CONTAINER [force] [if-silent]
		return propose(ApplyRound, wire.Round{Removals: []wire.Removal{{
			Container: name, Generation: s.Application(s.Container(name).Application).Generation, Drain: structs.Drain{Force: force},
			IfSilent: slices.Contains(names, "if-silent"),
		}}})
	case "wait": // DURATION, and then reap
		if d, err := structs.ParseDuration(name); err == nil {
			m.now = m.now.Add(d)
			return propose(Reap, structs.None{})
		}
	}
	m.t.Fatalf("cannot read %s %s", verb, names)
	return nil
}

// scenarioSpec takes half of a scenario's node for each container.
func scenarioSpec(kind structs.Kind, name string, o options) structs.Spec {
	t := structs.Template{
		Command: []string{cmp.Or(o["command"], "v1")}, Resources: structs.Resources{CPU: structs.Core}, DeletableGates: strings.Fields(o["gate"]),
	}
	if kind == structs.Fleet {
		t.Ports = []structs.Port{{Name: "main", Static: o.number("static", 0)}}
	}
	if source := o["mount"]; source != "" {
		t.Image, t.Mounts = "image", []structs.Mount{{Target: "/data", Source: source, Shared: map[string]*bool{"true": new(true), "false": new(false)}[o["shared"]]}}
	}
	if o["grace"] != "" {
		t.Grace = new(structs.Duration(o.number("grace", 0)) * structs.Second)
	}
	if check := o["check"]; check != "" {
		t.Checks = []structs.Check{{Name: check}}
	}
	var placing structs.Placing
	if o["in"]+o["not_in"] != "" {
		placing.Constraints = []structs.Constraint{{Key: structs.NodeKey, In: strings.Fields(o["in"]), NotIn: strings.Fields(o["not_in"])}}
	}
	return structs.Spec{
		Placing: placing, Kind: kind, Name: name, Count: new(o.number("count", 1)), Template: t, Queue: o["queue"], Transient: o["transient"] == "true",
		Update: structs.Update{Strategy: structs.Strategy(o["strategy"])},
		Batch:  structs.Batch{Retries: o.number("retries", 0), Schedule: structs.Schedule{Cron: o["schedule"]}},
	}
}

func (m *machine) report(full bool, node string, ids []string, o options) proposal {
	r := wire.Report{Node: node, Run: o["run"], Follows: o["follows"], Sequence: m.last}
	delete(o, "run")
	delete(o, "follows")
	if full {
		r.Fingerprint = &structs.Fingerprint{
			Capacity: structs.Resources{CPU: 2 * structs.Core, Memory: 1024 * structs.MiB}, PortRange: structs.PortRange{First: 9000, Last: 9009},
			Allows: structs.Allowance{Images: true, Paths: structs.Roots{"/"}}, Features: structs.Features,
		}
	}
	for _, id := range ids {
		app, _, _ := strings.Cut(id, "-")
		item := wire.ContainerReport{ID: id, Process: structs.Process{StartedAt: 1}, Identity: &structs.Identity{Application: app, DeletableGates: []string{"retired"}}}
		if c := m.State().Container(id); c != nil {
			item.Identity = &c.Identity
		}
		for _, name := range slices.Sorted(maps.Keys(o)) {
			if name == "exit" {
				item.Process.Exit = &structs.Exit{Code: o.number(name, 0)}
			} else {
				item.Conditions = append(item.Conditions, structs.Condition{Name: name, True: o[name] == "true"})
			}
		}
		r.Containers = append(r.Containers, item)
	}
	return propose(ApplyReport, r)
}

// describeAll describes each thing that a scenario shows.
func describeAll(s *State) map[string]string {
	when := func(shown bool, text string) string {
		if !shown {
			return ""
		}
		return ", " + text
	}
	v := map[string]string{}
	for _, app := range s.Statuses() {
		v[string(app.Kind)+" "+app.Name] = string(app.State) + when(app.Kind == structs.Job, progressOf(app.Progress)) +
			when(app.Crashes.InARow > 0, fmt.Sprint("crashes in a row: ", app.Crashes.InARow)) +
			when(app.RolledBack != nil, fmt.Sprint(app.RolledBack))
		if app.Probation.Failed() {
			v["probation of "+app.Name] = app.Probation.Verdict
		}
	}
	for c := range containers.scan(s, "") {
		v["container "+c.ID] = string(c.Phase()) + when(c.Ready(), "ready") + when(c.Held(), "held") + when(c.Notice != nil, "warned") +
			when(c.Drain != nil && !c.Ended(), "draining")
		if c.Stop != nil && !c.Ended() {
			v["container "+c.ID] += ", SIGTERM after " + c.Stop.Delay.String() + when(c.Stop.Grace != structs.DefaultGrace, "SIGKILL after "+c.Stop.Grace.String())
		}
	}
	for pin := range pins.scan(s, "") {
		v[fmt.Sprint("pin ", pin.Application, " ", pin.Index)] = pin.Node
	}
	for _, q := range s.QueueStatuses() {
		if len(s.Queues()) > 1 {
			v["queue "+q.Name] = fmt.Sprintf("%s, %s guaranteed, %s cpu used", q.State, q.Guarantee, q.Used.CPU)
		}
	}
	for _, w := range s.Workers() {
		v["worker "+w.Node] = w.Used.CPU.String() + " cpu used" + when(len(w.UsedPorts) > 0, fmt.Sprint("ports ", w.UsedPorts)) + when(w.SilentSince != 0, "silent")
	}
	for name := range s.ServiceTags(&wire.NodeFilter{}) {
		for _, i := range s.Instances(&wire.ServiceQuery{Service: name}) {
			v["catalog "+i.Service.ID] = fmt.Sprintf("%s at %s:%d", i.Health(), i.Node.Node, i.Service.Port)
		}
	}
	return v
}

func progressOf(p structs.Progress) string {
	again := []int{}
	for _, rerun := range p.Again {
		again = append(again, rerun.Index)
	}
	return fmt.Sprintf("{Next:%d Again:%v Succeeded:%d Failed:%d}", p.Next, again, p.Succeeded, p.Failed)
}
