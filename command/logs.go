package command

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
)

var _ = declare(sectionWork,
	command{
		name: "logs", arguments: "[NAME]", summary: "Print the output of a fleet, a job, a container, or all on a node", setup: logs,
		examples: []string{"muster logs -f web", "muster logs -since 10m -timestamps web", "muster logs -previous -tail 20 web", "muster logs -json -f -node node-3 -cursor logs.cursor"},
	},
)

// maxFollowed bounds the containers whose output is followed at once.
const maxFollowed = 512

// logView is how output is chosen and shown.
type logView struct {
	api.LogOptions
	previous, all, timestamps bool
	// labels are the application's, for -json. cursor is set if how far each container was read is kept.
	labels map[string]string
	cursor *logCursor
}

func logs(in *invocation) action {
	var view logView
	in.flags.BoolVar(&view.Follow, "f", false, "keep printing, new containers' output too, until the application ends")
	in.flags.BoolVar(&view.previous, "previous", false, "show the containers before the current ones, or a job's run before its latest")
	in.flags.BoolVar(&view.all, "all", false, "show every container that is on record")
	in.flags.BoolVar(&view.timestamps, "timestamps", false, "begin each line with the time at which it arrived")
	task := in.taskFlag()
	in.flags.Func("since", "leave out what is older than a `time`: a duration such as 10m, or as in 2030-01-02T15:04:05Z", func(text string) (err error) {
		view.Since, err = parseSince(text)
		return err
	})
	in.flags.Func("tail", "begin with each container's last `N` lines", func(text string) error {
		lines, err := strconv.ParseUint(text, 10, 31)
		if view.Tail = new(int(lines)); err != nil {
			return errors.New("give a number of lines, from 0 up")
		}
		return nil
	})
	node := in.flags.String("node", "", "in place of NAME, show every container and task on this `node`; it takes -json")
	cursor := in.flags.String("cursor", "", "with -node, a `file` that keeps how far each was read, so that the next run goes on from there")
	in.jsonFlag()
	return in.connect(0, 1, func() error {
		if err := in.checkLogFlags(view, *node); err != nil {
			return err
		} else if *node != "" {
			return in.shipLogs(*node, *cursor, view)
		}
		name := in.args[0]
		view.Task = *task
		app, _, err := in.client.Application(in.ctx, name, api.Query{})
		if api.CodeOf(err) == api.NotFound {
			switch c := in.findContainer(name); {
			case c == nil:
				return in.noSuchApplication(name)
			case view.previous || view.all:
				return in.misused("%s is one container; give -previous and -all the name of its application, %s", name, c.Application)
			default:
				view.labels, _ = in.labelsOf(c.Application) // it has just been found
				return in.printLogs(c, view, false)
			}
		} else if err != nil {
			return err
		}
		containers, _, err := in.client.Containers(in.ctx, name, api.Query{})
		if err != nil {
			return err
		}
		view.labels = app.Labels
		shown := view.choose(app, containers)
		if view.previous && len(shown) == 0 {
			return fmt.Errorf("%s %s has no earlier container on record", app.Kind, name)
		}
		prefixed := app.Count > 1 || len(shown) > 1
		if view.Follow {
			return in.followLogs(name, view, containers, shown, prefixed)
		}
		var failures []error
		for _, c := range shown {
			failures = append(failures, in.printLogs(&c, view, prefixed))
		}
		return errors.Join(failures...)
	})
}

func (in *invocation) checkLogFlags(view logView, node string) error {
	switch {
	case (node == "") == (len(in.args) == 0) || node == "" && in.args[0] == "":
		return in.misused("give either a NAME or -node")
	case view.previous && (view.all || view.Follow):
		return in.misused("-previous shows containers that have ended, so it goes with neither -f nor -all")
	case in.asJSON && view.timestamps:
		return in.refuseUnused("with -json, which has the times", "timestamps")
	case node == "":
		return in.refuseUnused("without -node", "cursor")
	case !in.asJSON:
		return in.misused("-node mixes the lines of many containers, so it takes -json")
	}
	return in.refuseUnused("with -node", "previous", "all", "task", "tail")
}

func parseSince(text string) (time.Time, error) {
	if ago, err := structs.ParseDuration(text); err == nil && ago >= 0 {
		return time.Now().Add(-ago.Std()), nil
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return at, errors.New("give a duration such as 10m, or a time such as 2030-01-02T15:04:05Z")
	}
	return at, nil
}

// choose takes an application's containers, oldest first, and keeps their order.
func (v logView) choose(app *api.Application, containers []api.Container) []api.Container {
	if v.all || app.Outside != nil && !v.previous {
		return containers
	}
	latest := func(among []api.Container) []api.Container {
		if app.Kind == api.Fleet {
			return lastOfEachIndex(among)
		}
		return filtered(among, func(c api.Container) bool { return c.Attempt == among[len(among)-1].Attempt })
	}
	current := latest(containers)
	if app.Kind == api.Fleet {
		if current = filtered(containers, func(c api.Container) bool {
			return !c.Ended() && (!c.Process.StartedAt.IsZero() || c.Process.Group != nil)
		}); len(current) == 0 {
			current = latest(filtered(containers, func(c api.Container) bool { return c.Ended() }))
		}
	}
	if !v.previous {
		return current
	}
	isCurrent := idsOf(current)
	return latest(filtered(containers, func(c api.Container) bool { return c.Ended() && !isCurrent[c.ID] }))
}

func lastOfEachIndex(containers []api.Container) []api.Container {
	last := map[int]string{}
	for _, c := range containers {
		last[c.Index] = c.ID
	}
	return filtered(containers, func(c api.Container) bool { return last[c.Index] == c.ID })
}

func filtered(containers []api.Container, keep func(api.Container) bool) []api.Container {
	return slices.DeleteFunc(slices.Clone(containers), func(c api.Container) bool { return !keep(c) })
}

func idsOf(containers []api.Container) map[string]bool {
	ids := make(map[string]bool, len(containers))
	for _, c := range containers {
		ids[c.ID] = true
	}
	return ids
}

func (in *invocation) followLogs(name string, view logView, existing, shown []api.Container, prefixed bool) error {
	var copies errgroup.Group
	var full sync.Once
	copies.SetLimit(maxFollowed)
	isShown := idsOf(shown)
	seen := idsOf(filtered(existing, func(c api.Container) bool { return c.Ended() && !isShown[c.ID] }))
	err := in.follower().Application(in.ctx, name, func(app *api.Application) (bool, error) {
		var containers []api.Container
		err := in.follower().Persist(in.ctx, func() (err error) {
			containers, _, err = in.client.Containers(in.ctx, name, api.Query{})
			return err
		})
		before := seen
		seen = make(map[string]bool, len(containers))
		for _, c := range containers {
			if seen[c.ID] = true; !before[c.ID] {
				view := view
				if !isShown[c.ID] {
					view.Tail = nil // all its output is new
				}
				follow := func() error {
					if err := in.printLogs(&c, view, prefixed || app.Count > 1); err != nil {
						in.warn("%v", err)
					}
					return nil
				}
				if !copies.TryGo(follow) {
					full.Do(func() { in.warn("following %d containers; the rest are shown as those end", maxFollowed) })
					copies.Go(follow)
				}
			}
		}
		return !app.EndedAt.IsZero() || app.State == api.StateStopped, err
	})
	if err != nil && api.CodeOf(err) != api.NotFound {
		return err
	}
	return copies.Wait()
}

func (in *invocation) printLogs(c *api.Container, view logView, prefixed bool) error {
	if in.asJSON {
		return in.printRecords(in.ctx, c, view)
	}
	prefix := ""
	if prefixed {
		prefix = c.ID + " | "
	}
	stdout, stderr := newLogWriter(in.stdout, prefix, view.timestamps), newLogWriter(in.stderr, prefix, view.timestamps)
	defer stdout.flush()
	defer stderr.flush()
	err := in.follower().ReadLogs(in.ctx, c, view.LogOptions, func(e api.LogEntry) error {
		if e.Stderr {
			return stderr.write(e)
		}
		return stdout.write(e)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", c.ID, err)
	}
	return nil
}

// maxLineBytes is where a line that has no end is broken.
const maxLineBytes = 64 << 10

const timestampLayout = "2006-01-02T15:04:05.000Z"

var colourCode = regexp.MustCompile(`\x1b\[[0-9;]*m`)

// logWriter writes whole lines, each after a prefix, so that those of several containers do not mix.
// A terminal gets no escape codes. With no prefix, times or terminal, the bytes pass as they are.
type logWriter struct {
	to                   io.Writer
	terminal, timestamps bool
	prefix               string
	// partial is an unfinished line, and began is when that did.
	partial []byte
	began   time.Time
}

func newLogWriter(to io.Writer, prefix string, timestamps bool) *logWriter {
	return &logWriter{to: to, terminal: isTerminal(to), prefix: prefix, timestamps: timestamps}
}

func (w *logWriter) write(e api.LogEntry) error {
	if w.prefix == "" && !w.terminal && !w.timestamps {
		_, err := w.to.Write(e.Data)
		return err
	}
	if len(w.partial) == 0 {
		w.began = e.At
	}
	var out []byte
	for line := range bytes.Lines(append(w.partial, e.Data...)) {
		if w.partial = nil; !bytes.HasSuffix(line, []byte("\n")) && len(line) < maxLineBytes {
			w.partial = line
		} else {
			out, w.began = append(out, w.format(line)...), e.At
		}
	}
	_, err := w.to.Write(out)
	return err
}

func (w *logWriter) format(line []byte) string {
	text := w.prefix
	if w.timestamps && w.began.IsZero() {
		text += "- "
	} else if w.timestamps {
		text += w.began.UTC().Format(timestampLayout) + " "
	}
	text += string(bytes.TrimSuffix(line, []byte("\n"))) + "\n"
	if w.terminal {
		return printable(colourCode.ReplaceAllString(text, ""))
	}
	return text
}

func (w *logWriter) flush() {
	if len(w.partial) > 0 {
		_, _ = io.WriteString(w.to, w.format(w.partial)) // there is nowhere left to say that it failed
	}
}
