package command

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
)

var _ = declare(sectionWork,
	command{
		name: "status", arguments: "[NAME]", summary: "Show all fleets and jobs, or one with its containers and events", setup: status,
		examples: []string{"muster status", "muster status web -json"},
	},
)

func status(in *invocation) action {
	asJSON := in.jsonFlag()
	all := in.flags.Bool("all", false, "list every result, step and run, and every ended container that is on record, with what it used")
	return in.connect(0, 1, func() error {
		if len(in.args) == 0 && *all {
			return in.refuseUnused("without a NAME", "all")
		} else if len(in.args) == 0 {
			return in.showApplications(*asJSON)
		}
		app, _, err := in.client.Application(in.ctx, in.args[0], api.Query{})
		if api.CodeOf(err) == api.NotFound {
			return in.noSuchApplication(in.args[0])
		} else if err != nil {
			return err
		}
		containers, _, err := in.client.Containers(in.ctx, app.Name, api.Query{})
		if err != nil {
			return err
		}
		results, _, err := in.client.Results(in.ctx, app.Name, api.Query{})
		if err != nil {
			return err
		}
		usages := in.usageOf(app)
		history, _ := in.client.History(in.ctx, app.Name) // an older cluster keeps none
		steps, runs := in.pipelineOf(app)
		if *asJSON {
			return printJSON(in.stdout, struct {
				*api.Application
				Containers []api.Container
				Results    []api.Result     `json:",omitempty"`
				Usage      []api.Usage      `json:",omitempty"`
				Pipeline   []api.Step       `json:",omitempty"`
				Runs       []api.Run        `json:",omitempty"`
				History    []api.UsagePoint `json:",omitempty"`
			}{app, containers, results, usages, steps, runs, history})
		}
		in.showRunOf(app)
		in.showApplication(app)
		in.showSteps(steps, *all)
		if in.showRuns(runs, *all); app.State != api.StateIdle {
			in.showResults(results, *all)
		}
		in.showContainers(app, slices.Clone(containers), *all)
		if len(usages) > 0 {
			in.say("")
			in.showUsage(usages, containers)
		}
		in.showHistory(history)
		in.say("\nEvents")
		for _, event := range app.Events {
			if event.Author != "" {
				event.Message += " (by " + event.Author + ")"
			}
			in.say("  %s  %s", event.Time.Local().Format(time.DateTime), oneLine(event.Message))
		}
		return nil
	})
}

// usageOf does without what only the nodes know, rather than keep back the rest.
func (in *invocation) usageOf(app *api.Application) []api.Usage {
	if app.Running == 0 {
		return nil
	}
	usages, err := in.client.Usage(in.ctx, app.Name)
	if err != nil {
		in.warn("real use is not known: %v", err)
	}
	return usages
}

func (in *invocation) showApplications(asJSON bool) error {
	apps, someHidden, err := listVisible(in, "fleet and job; that takes read on each queue",
		func(c *api.Client) ([]api.Application, uint64, error) { return c.Applications(in.ctx, api.Query{}) })
	switch {
	case err != nil:
		return err
	case asJSON:
		return printJSON(in.stdout, apps)
	case len(apps) == 0 && someHidden:
		return nil
	case len(apps) == 0:
		in.say("There are no fleets or jobs; `muster apply FILE` adds some.")
		return nil
	}
	t := newTable(in.stdout, "Name", "Kind", "Queue", "State", "Age", "Progress")
	defer t.end()
	runs := in.runsOfSeveral(apps)
	for _, app := range apps {
		switch run, isPart := runs[cmp.Or(app.Run, &api.RunStep{}).Name]; {
		case !isPart:
			t.row(app.Name, string(app.Kind), app.Queue, string(app.State), age(app.CreatedAt), progress(&app))
		case app.IsRun():
			t.row(run.Name, "run", run.Queue, string(run.State), age(run.CreatedAt), runProgress(run))
		}
	}
	return nil
}

func (in *invocation) showApplication(app *api.Application) {
	in.say("%s %s: %s, %s", app.Kind, app.Name, app.State, progress(app))
	t := newTable(in.stdout)
	defer t.end()
	rolledBack := ""
	if app.RolledBack != nil {
		rolledBack = app.RolledBack.String()
	}
	for _, row := range append([][2]string{
		{"Queue", app.Queue}, {"Revision", strconv.Itoa(app.Revision)}, {"Each takes", describeResources(totalResources(app.Template)) + describeCounted(app.Counted)},
		{"Run", describeRun(app.Run)}, {"Parameters", joinPairs(app.Template.Parameters)},
		{"Labels", joinPairs(app.Labels)}, {"Buffer", describeBuffer(app)}, {"Autoscale", describeAutoscale(app.Autoscale)}, {"Scaling held", app.ScalingHeld},
		{"Rollout", describeRollout(app)}, {"Rolled back", rolledBack},
		{"Probation", describeProbation(app.Probation)}, {"Schedule", describeSchedule(app)}, {"Waiting", cmp.Or(app.HeldBack, app.Waiting)}, {"Starting", app.Starting},
		{"Not ready", app.Unready}, {"Sidecar", app.Sidecar}, {"Volumes", app.Moving},
		{"Claimed by peers", describeByPeer(app.ClaimedByPeers, "container")}, {"Spilled to peers", describeByPeer(app.SpilledTo, "claim")},
		{"Secrets", app.DescribeOlderSecrets()}, {"Templates", app.Templates}, {"After", strings.Join(app.After, ", ")}, {"Last failure", app.LastFailure},
	}, externalRows(app)...) {
		if row[1] != "" {
			t.row("  "+row[0], row[1])
		}
	}
}

func describeByPeer(counts map[string]int, noun string) string {
	return strings.Join(structs.Each(slices.Sorted(maps.Keys(counts)), func(peer string) string { return peer + ": " + structs.Plural(counts[peer], noun) }), ", ")
}

func describeRun(r *api.RunStep) string {
	if r == nil {
		return ""
	}
	return fmt.Sprintf("%s, as job %s, for user %q", r.Name, r.Job, r.Submitter)
}

func describeCounted(counted map[string]int) string {
	return strings.Join(structs.Each(slices.Sorted(maps.Keys(counted)), func(kind string) string { return fmt.Sprintf(", with %d %s", counted[kind], kind) }), "")
}

// totalResources includes the tasks'.
func totalResources(t *api.Template) api.Resources {
	var whole structs.Template
	encoded, _ := json.Marshal(t)       //nolint:errchkjson // it has just been decoded
	_ = json.Unmarshal(encoded, &whole) // the two models have one JSON form
	total := whole.TotalResources()
	return api.Resources{MilliCPU: int64(total.CPU), MemoryBytes: int64(total.Memory)}
}

func describeProbation(p *api.Probation) string {
	switch {
	case p == nil:
	case p.Verdict != "":
		return "failed: " + p.Verdict
	case time.Now().Before(p.Until):
		return "until " + showTime(p.Until)
	}
	return ""
}

func describeSchedule(app *api.Application) string {
	if app.NextRun.IsZero() {
		return app.Schedule.Cron
	}
	return fmt.Sprintf("%s (%s); next at %s", app.Schedule.Cron, app.Schedule.TimeZone, showTime(app.NextRun))
}

func externalProgress(app *api.Application) string {
	text := fmt.Sprintf("%.0f%% done, %d running", 100*app.Outside.Progress, app.Running)
	if app.Missing > 0 {
		text += fmt.Sprintf(", %d waiting", app.Missing)
	}
	if app.Outside.Title != "" {
		text += " (" + app.Outside.Title + ")"
	}
	return text
}

// externalRows are the lines that status adds for an application with a master of its own.
func externalRows(app *api.Application) [][2]string {
	o := app.Outside
	if o == nil {
		return nil
	}
	master := "not yet registered"
	switch {
	case o.Verdict != "":
		master = "finished: " + o.Verdict
	case o.Registered:
		master = "registered"
	}
	if o.Unmanaged {
		master += "; its submitter runs it"
	}
	rows := [][2]string{
		{"Type", o.Type}, {"Tags", strings.Join(o.Tags, ", ")}, {"Master", master}, {"Tracking URL", o.TrackingURL},
		{"Attempt", fmt.Sprintf("%d; %d of at most %d have failed", app.Attempt, o.Failures, o.MaxAttempts)},
	}
	if !strings.HasSuffix(app.LastFailure, o.Diagnostics) {
		rows = append(rows, [2]string{"Diagnostics", o.Diagnostics})
	}
	return rows
}

// How many ended containers, and rows of a job's results, are listed without -all.
const shownEnded, shownResults = 10, 20

func (in *invocation) showResults(results []api.Result, all bool) {
	if len(results) == 0 {
		return
	}
	shown := results
	if !all {
		shown = results[:min(len(results), shownResults)]
	}
	in.say("")
	t := newTable(in.stdout, "Indexes", "State", "Failures", "Last failure")
	for _, r := range shown {
		indexes, failure := strconv.Itoa(r.First), "-"
		if r.Last > r.First {
			indexes += "-" + strconv.Itoa(r.Last)
		}
		if r.Exit != nil {
			failure = describeExit(r.Exit)
		}
		t.row(indexes, string(r.State), strconv.Itoa(r.Failures), failure)
	}
	if t.end(); len(shown) < len(results) {
		in.say("and %d more rows; -all lists them", len(results)-len(shown))
	}
}

func (in *invocation) showContainers(app *api.Application, containers []api.Container, all bool) {
	hidden, ended := 0, 0
	for i, c := range slices.Backward(containers) {
		if c.Ended() {
			if ended++; ended > shownEnded && !all {
				containers, hidden = slices.Delete(containers, i, i+1), hidden+1
			}
		}
	}
	if len(containers) == 0 {
		return
	}
	in.say("")
	t := newTable(in.stdout, "Container", "Index", "Revision", "Node", "Phase", "Age", "Ports", "Note")
	for _, c := range containers {
		var ports []string
		for _, name := range slices.Sorted(maps.Keys(c.Ports)) {
			ports = append(ports, name+"="+net.JoinHostPort(c.Address, strconv.Itoa(c.Ports[name])))
		}
		note := containerNote(&c)
		if slices.Contains(app.WithOlderSecrets, c.ID) {
			note = strings.TrimPrefix(note+"; older secret", "; ")
		}
		for _, kind := range slices.Sorted(maps.Keys(c.Devices)) {
			note += fmt.Sprintf("; %s %s", kind, strings.Join(c.Devices[kind], ","))
		}
		if used := c.Process.Consumed; used != nil && all {
			note += fmt.Sprintf("; used %s of cpu, and %s at most", time.Duration(used.CPUTime).Round(time.Millisecond), structs.Bytes(used.PeakMemoryBytes))
		}
		t.row(c.ID, strconv.Itoa(c.Index), strconv.Itoa(c.Revision), c.Node, string(c.Phase), age(c.CreatedAt), cmp.Or(strings.Join(ports, ","), "-"), note)
	}
	if t.end(); hidden > 0 {
		in.say("and %d more that have ended; -all lists them", hidden)
	}
}

// containerNote gives the one fact about a container that its phase leaves out.
func containerNote(c *api.Container) string {
	switch {
	case c.Notice != nil && c.Phase == api.PhaseRunning:
		return "queue " + c.Notice.For + " has wanted its room for " + age(c.Notice.At)
	case c.Drain != nil && c.Held && c.Phase != api.PhaseStopping:
		return "held for " + age(c.HeldSince) + ", though " + c.Drain.Reason
	case c.Drain != nil:
		return c.Drain.Reason
	case c.Process.Exit != nil:
		return describeExit(c.Process.Exit)
	case c.Process.Group != nil && c.Process.Group.ProgramExit != nil:
		return "cleaning up after " + describeExit(c.Process.Group.ProgramExit)
	case c.Phase == api.PhaseStarting:
		return c.Process.Preparing
	case c.ClaimedByPeer && c.Ready:
		return "claimed by a peer for " + age(c.HeldSince)
	case c.Claimed && c.Ready:
		return "claimed for " + age(c.HeldSince)
	case c.Ready:
		return "ready"
	case c.Phase == api.PhaseUnknown:
		return "its node is silent"
	}
	if i := slices.IndexFunc(c.Conditions, func(cond api.Condition) bool { return !cond.True }); i >= 0 {
		return fmt.Sprintf("not ready: %s: %s", c.Conditions[i].Name, c.Conditions[i].Message)
	}
	return "not ready"
}
