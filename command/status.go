package command

import (
	"cmp"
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
	command{name: "status", arguments: "[NAME]", summary: "Show all fleets and jobs, or one with its containers and events", run: status},
)

// How many ended containers, and rows of a job's results, are listed without -all.
const shownEnded, shownResults = 10, 20

func status(in *invocation) error {
	asJSON := in.jsonFlag()
	all := in.flags.Bool("all", false, "list every result, and every ended container that is on record")
	if err := in.connect(0, 1); err != nil {
		return err
	}
	if len(in.args) == 0 {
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
	if *asJSON {
		return printJSON(in.stdout, struct {
			*api.Application
			Containers []api.Container
			Results    []api.Result `json:",omitempty"`
			Usage      []api.Usage  `json:",omitempty"`
		}{app, containers, results, usages})
	}
	in.showApplication(app)
	in.showResults(results, *all)
	in.showContainers(slices.Clone(containers), *all)
	if len(usages) > 0 {
		in.say("")
		in.showUsage(usages, containers)
	}
	in.say("\nEvents")
	for _, event := range app.Events {
		in.say("  %s  %s", event.Time.Local().Format(time.DateTime), event.Message)
	}
	return nil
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

func (in *invocation) noSuchApplication(name string) error {
	apps, _, _ := in.client.Applications(in.ctx, api.Query{}) // they serve only for a hint
	var names []string
	for _, app := range apps {
		names = append(names, app.Name)
	}
	return structs.NoSuchApplication(name, names)
}

func (in *invocation) showApplications(asJSON bool) error {
	apps, _, err := in.client.Applications(in.ctx, api.Query{})
	switch {
	case err != nil:
		return err
	case asJSON:
		return printJSON(in.stdout, apps)
	case len(apps) == 0:
		in.say("There are no fleets or jobs; `muster apply FILE` adds some.")
		return nil
	}
	t := newTable(in.stdout, "Name", "Kind", "Queue", "State", "Age", "Progress")
	defer t.end()
	for _, app := range apps {
		t.row(app.Name, string(app.Kind), app.Queue, string(app.State), age(app.CreatedAt), progress(&app))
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
		{"Queue", app.Queue}, {"Revision", strconv.Itoa(app.Revision)}, {"Each takes", describeResources(app.Template.Resources)},
		{"Labels", describeLabels(app.Labels)}, {"Buffer", describeBuffer(app.Buffer)}, {"Rollout", describeRollout(app)}, {"Rolled back", rolledBack},
		{"Schedule", describeSchedule(app)}, {"Waiting", app.Waiting}, {"Not ready", app.Unready}, {"Last failure", app.LastFailure},
	}, outsideRows(app)...) {
		if row[1] != "" {
			t.row("  "+row[0], row[1])
		}
	}
}

func describeLabels(labels map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, key+"="+labels[key])
	}
	return strings.Join(pairs, ", ")
}

func describeBuffer(b *api.Buffer) string {
	switch {
	case b == nil:
		return ""
	case b.Max == 0:
		return fmt.Sprintf("%s unclaimed, among %d or more", b.Ready, max(b.Min, 1))
	}
	return fmt.Sprintf("%s unclaimed, among %d to %d", b.Ready, max(b.Min, 1), b.Max)
}

func describeSchedule(app *api.Application) string {
	if app.NextRun.IsZero() {
		return app.Schedule.Cron
	}
	return fmt.Sprintf("%s (%s); next at %s", app.Schedule.Cron, app.Schedule.TimeZone, showTime(app.NextRun))
}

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

func (in *invocation) showContainers(containers []api.Container, all bool) {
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
		t.row(c.ID, strconv.Itoa(c.Index), strconv.Itoa(c.Revision), c.Node, string(c.Phase), age(c.CreatedAt), cmp.Or(strings.Join(ports, ","), "-"), containerNote(&c))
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
