package api

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Bounds on the output that an Explanation quotes from each stream.
const (
	tailLines = 10
	tailBytes = 4 << 10
	// searchedLines is how far back it looks for those of the quieter stream.
	searchedLines = 1000
)

// Explanation says why an application is as it is. A field that does not apply is empty.
type Explanation struct {
	Name  string
	Kind  Kind
	State State
	// TrackingURL is where an application's own master shows its progress.
	TrackingURL string `json:",omitempty"`
	// Waiting says why containers are missing, and Unready why a running one is not ready.
	Waiting, Unready string
	// Starting says what a container is fetching.
	Starting string `json:",omitempty"`
	// Stopping names a container that has been told to go, while the application waits for nothing else.
	Stopping string `json:",omitempty"`
	// Moving says how a move of its volumes stands.
	Moving string `json:",omitempty"`
	// Sidecar describes one that has ended while its program runs, and SidecarOutput has that one's last lines.
	Sidecar       string   `json:",omitempty"`
	SidecarOutput []string `json:",omitempty"`
	// Inputs says which containers have an older value of a secret, or a rendered file that is not current.
	Inputs string `json:",omitempty"`
	// Mesh says what keeps it from its upstreams, and which of its connections have lately failed.
	Mesh []string `json:",omitempty"`
	// Verdict says why the current revision has failed its probation.
	Verdict string `json:",omitempty"`
	// RolledBack is set if the last revision that was applied missed its deadline, or failed its probation.
	RolledBack *RolledBack `json:",omitempty"`
	// NextRun is when a scheduled job is next due.
	NextRun time.Time `json:",omitzero"`
	// Failure describes the latest failure. Stdout and Stderr hold that container's
	// last lines, or NoOutput says why they cannot be had.
	Failure        string
	Stdout, Stderr []string
	NoOutput       string
}

// Why explains what an application waits for, and how it last failed. For a run, it explains the job that holds that up.
func (c *Client) Why(ctx context.Context, name string) (*Explanation, error) {
	app, _, err := c.Application(ctx, name, Query{})
	if err != nil {
		return nil, err
	} else if app.IsRun() {
		if step := c.decisiveStep(ctx, name); step != "" && step != name {
			return c.Why(ctx, step)
		}
	}
	e := &Explanation{
		Name: app.Name, Kind: app.Kind, State: app.State, Waiting: cmp.Or(app.HeldBack, app.Waiting), Unready: app.Unready, NextRun: app.NextRun, Failure: app.LastFailure,
		RolledBack: app.RolledBack, Starting: app.Starting, Sidecar: app.Sidecar, Inputs: cmp.Or(app.Templates, app.DescribeOlderSecrets()),
	}
	if app.Outside != nil {
		e.TrackingURL = app.Outside.TrackingURL
	}
	if app.Probation != nil {
		e.Verdict = app.Probation.Verdict
	}
	if app.Draining > 0 && app.Waiting == "" {
		containers, _, _ := c.Containers(ctx, name, Query{}) // the rest stands without them
		e.Stopping = describeStopping(app, containers)
	}
	if app.LastFailed != "" {
		if e.Stdout, e.Stderr, err = c.tail(ctx, app.LastFailed, c.failedTask(ctx, app)); err != nil {
			e.NoOutput = err.Error()
		}
	}
	if app.Template != nil && len(app.Template.Volumes) > 0 {
		volumes, _, _ := c.Volumes(ctx, name, Query{}) // the rest stands without them
		if i := slices.IndexFunc(volumes, func(v VolumeStatus) bool { return v.Moving != "" }); i >= 0 {
			e.Moving = strings.TrimSuffix(fmt.Sprintf("%s/%d: %s; %s", name, volumes[i].Index, volumes[i].Moving, volumes[i].MoveFailure), "; ")
		}
	}
	if t := app.Template; t != nil && (len(t.Upstreams)+len(t.Templates)+len(app.ExportTo)+len(app.ClaimsFrom) > 0 || slices.ContainsFunc(t.Ports, func(p Port) bool { return len(p.Allow) > 0 })) {
		e.Mesh, _, _ = get[[]string](ctx, c, "/v1/application/"+name+"/mesh", nil) // the rest stands without them
	}
	if app.Sidecar != "" {
		stdout, stderr, _ := c.tail(ctx, app.SidecarIn, app.SidecarName) // the rest stands without them
		e.SidecarOutput = slices.Concat(stdout, stderr)
	}
	return e, ctx.Err()
}

// failedTask names the step to which an application's last failure is due, or returns "" if that is the program's.
func (c *Client) failedTask(ctx context.Context, app *Application) string {
	if app.Template == nil || len(app.Template.Inits)+len(app.Template.Cleanups) == 0 {
		return ""
	}
	containers, _, _ := c.Containers(ctx, app.Name, Query{}) // without them, the program's output will do
	i := slices.IndexFunc(containers, func(c Container) bool { return c.ID == app.LastFailed && c.Process.Group != nil })
	if i < 0 {
		return ""
	}
	group := containers[i].Process.Group
	for _, task := range group.Tasks {
		if task.Kind != SidecarTask && task.Exit != nil && task.Exit.Code != 0 && (group.ProgramExit == nil || group.ProgramExit.Code == 0) {
			return task.Name
		}
	}
	return ""
}

func describeStopping(app *Application, containers []Container) string {
	i := slices.IndexFunc(containers, func(c Container) bool { return c.Draining && !c.Ended() })
	if i < 0 {
		return ""
	}
	c, how := containers[i], "has its shutdown_delay and its grace to end"
	switch {
	case c.Phase == PhaseUnknown:
		how = "is on a silent node"
	case c.Held:
		how = "is held"
	case c.Process.Group != nil && c.Process.Group.ProgramExit != nil:
		how = "waits for its sidecars and cleanup steps"
	case app.Template != nil && app.Template.Grace != nil:
		how = fmt.Sprintf("has up to its grace of %s to end", time.Duration(*app.Template.Grace))
	}
	text := fmt.Sprintf("%d draining; %s on node %s %s (%s)", app.Draining, c.ID, c.Node, how, c.Drain.Reason)
	if app.State == StateStopping && !c.Drain.Force {
		text += fmt.Sprintf("; `muster stop -force %s` ends it sooner", app.Name)
	}
	return text
}

func (c *Client) tail(ctx context.Context, container, task string) (stdout, stderr []string, _ error) {
	last, silent := map[bool][]byte{}, Follower{Client: c, Note: func(string, ...any) {}}
	err := silent.ReadLogs(ctx, &Container{ID: container}, LogOptions{Tail: new(searchedLines), Task: task}, func(e LogEntry) error {
		text := slices.Concat(last[e.Stderr], e.Data)
		last[e.Stderr] = text[max(len(text)-tailBytes, 0):]
		return nil
	})
	return lastLines(last[false]), lastLines(last[true]), err
}

func lastLines(text []byte) (lines []string) {
	for line := range bytes.Lines(text) {
		lines = append(lines, strings.TrimRight(string(line), "\r\n"))
	}
	return lines[max(len(lines)-tailLines, 0):]
}

// String gives the explanation as `muster why` prints it.
func (e *Explanation) String() string {
	lines := []string{fmt.Sprintf("%s %s: %s", e.Kind, e.Name, e.State)}
	if !e.NextRun.IsZero() {
		lines = append(lines, "next runs at "+e.NextRun.Local().Format(time.DateTime+" MST"))
	}
	if e.RolledBack != nil {
		lines = append(lines, e.RolledBack.String())
	}
	for _, part := range [][2]string{
		{"", e.Waiting}, {"", e.Stopping}, {"volumes ", e.Moving}, {"", e.Inputs}, {"its revision has failed: ", e.Verdict},
		{"starting: ", e.Starting}, {"not ready: ", e.Unready}, {"last failure: ", e.Failure}, {"its output cannot be read: ", e.NoOutput},
	} {
		if part[1] != "" {
			lines = append(lines, part[0]+part[1])
		}
	}
	for _, line := range e.Stdout {
		lines = append(lines, "  stdout | "+line)
	}
	for _, line := range e.Stderr {
		lines = append(lines, "  stderr | "+line)
	}
	if lines = append(lines, e.Mesh...); e.Sidecar != "" {
		lines = append(lines, e.Sidecar)
	}
	for _, line := range e.SidecarOutput {
		lines = append(lines, "  sidecar | "+line)
	}
	if len(lines) == 1 && e.State == StateIdle {
		lines[0] += "; `muster submit " + e.Name + "` starts a run of it"
	} else if len(lines) == 1 {
		lines[0] += "; nothing waits for room, and nothing has failed"
	}
	if e.TrackingURL != "" {
		lines = append(lines, "tracking URL: "+e.TrackingURL)
	}
	return strings.Join(lines, "\n")
}
