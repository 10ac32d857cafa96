package command

import (
	"fmt"
	"strings"

	"github.com/muster-cluster/muster/api"
)

func outsideProgress(app *api.Application) string {
	text := fmt.Sprintf("%.0f%% done, %d running", 100*app.Outside.Progress, app.Running)
	if app.Missing > 0 {
		text += fmt.Sprintf(", %d waiting", app.Missing)
	}
	if app.Outside.Title != "" {
		text += " (" + app.Outside.Title + ")"
	}
	return text
}

// outsideRows are the lines that status adds for an application with a master of its own.
func outsideRows(app *api.Application) [][2]string {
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
