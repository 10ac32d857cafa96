package command

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/muster-cluster/muster/api"
)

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
		{"Labels", joinPairs(app.Labels)}, {"Buffer", describeBuffer(app.Buffer)}, {"Rollout", describeRollout(app)}, {"Rolled back", rolledBack},
		{"Probation", describeProbation(app.Probation)}, {"Schedule", describeSchedule(app)}, {"Waiting", app.Waiting}, {"Not ready", app.Unready}, {"Last failure", app.LastFailure},
	}, externalRows(app)...) {
		if row[1] != "" {
			t.row("  "+row[0], row[1])
		}
	}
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
