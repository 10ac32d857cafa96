package api

import (
	"bytes"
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

// Why explains what an application waits for, and how it last failed.
func (c *Client) Why(ctx context.Context, name string) (*Explanation, error) {
	app, _, err := c.Application(ctx, name, Query{})
	if err != nil {
		return nil, err
	}
	e := &Explanation{
		Name: app.Name, Kind: app.Kind, State: app.State, Waiting: app.Waiting, Unready: app.Unready, NextRun: app.NextRun, Failure: app.LastFailure,
		RolledBack: app.RolledBack, Starting: app.Starting,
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
		if e.Stdout, e.Stderr, err = c.tail(ctx, app.LastFailed); err != nil {
			e.NoOutput = err.Error()
		}
	}
	return e, ctx.Err()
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
	case app.Template != nil && app.Template.Grace != nil:
		how = fmt.Sprintf("has up to its grace of %s to end", time.Duration(*app.Template.Grace))
	}
	text := fmt.Sprintf("%d draining; %s on node %s %s (%s)", app.Draining, c.ID, c.Node, how, c.Drain.Reason)
	if app.State == StateStopping && !c.Drain.Force {
		text += fmt.Sprintf("; `muster stop -force %s` ends it sooner", app.Name)
	}
	return text
}

func (c *Client) tail(ctx context.Context, container string) (stdout, stderr []string, _ error) {
	last, silent := map[bool][]byte{}, Follower{Client: c, Note: func(string, ...any) {}}
	err := silent.ReadLogs(ctx, &Container{ID: container}, LogOptions{Tail: new(searchedLines)}, func(e LogEntry) error {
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
		{"", e.Waiting}, {"", e.Stopping}, {"its revision has failed: ", e.Verdict},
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
	if len(lines) == 1 {
		lines[0] += "; nothing waits for room, and nothing has failed"
	}
	if e.TrackingURL != "" {
		lines = append(lines, "tracking URL: "+e.TrackingURL)
	}
	return strings.Join(lines, "\n")
}
