package command

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
)

// age gives the time since t in its largest unit.
func age(t time.Time) string {
	switch d := max(time.Since(t), 0); {
	case d < 2*time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	default:
		return fmt.Sprintf("%dd", d/(24*time.Hour))
	}
}

func showTime(t time.Time) string { return t.Local().Format(time.DateTime + " MST") }

func describeResources(r api.Resources) string {
	return structs.Resources{CPU: structs.MilliCPU(r.MilliCPU), Memory: structs.Bytes(r.MemoryBytes)}.String()
}

func describeExit(e *api.Exit) string { return (*structs.Exit)(e).String() }

// describeRollout says what a fleet's rollout is doing, or is empty if there is none.
func describeRollout(app *api.Application) string {
	switch r := app.Rollout; {
	case r == nil:
		return ""
	case r.Paused:
		return fmt.Sprintf("revision %d is paused; `muster resume %s` goes on", app.Revision, app.Name)
	case r.AwaitsPromotion:
		return fmt.Sprintf("the canaries of revision %d are ready; `muster promote %s` goes on", app.Revision, app.Name)
	case !app.RollbackAt.IsZero():
		return fmt.Sprintf("revision %d is rolled back to %d at %s, unless it gets further", app.Revision, r.From, showTime(app.RollbackAt))
	}
	return fmt.Sprintf("revision %d is replacing the others (%s)", app.Revision, app.Update.Strategy)
}

// progress says in a few words how far an application has come.
func progress(app *api.Application) string {
	if app.Outside != nil {
		return externalProgress(app)
	}
	text := fmt.Sprintf("%d of %d ready", app.Ready, app.Count)
	add := func(n int, what string) {
		if n > 0 {
			text += fmt.Sprintf(", %d %s", n, what)
		}
	}
	if app.Kind == api.Job {
		text = fmt.Sprintf("%d of %d succeeded", app.Succeeded, app.Count)
		add(app.Failed, "failed")
		add(app.Running, "running")
	}
	add(app.Claimed, "claimed")
	add(app.Outdated, "outdated")
	add(app.Draining, "draining")
	if app.Restarts > 0 {
		text += ", " + structs.Plural(app.Restarts, "restart")
	}
	if app.CrashesInARow > 1 {
		text += ", in a crash loop"
	}
	return text
}

func joinPairs(pairs map[string]string) string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		parts = append(parts, key+"="+pairs[key])
	}
	return strings.Join(parts, ", ")
}
