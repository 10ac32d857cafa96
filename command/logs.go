package command

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/muster-cluster/muster/api"
)

var _ = declare(sectionWork,
	command{name: "logs", arguments: "NAME", summary: "Print the output of a fleet, a job or a container", run: logs},
)

const (
	// maxFollowed bounds the containers whose output is followed at once.
	maxFollowed = 512
	// maxLineBytes is where a line that has no end is broken.
	maxLineBytes = 64 << 10
)

func logs(in *invocation) error {
	following := in.flags.Bool("f", false, "keep printing, new containers' output too, until the application ends")
	if err := in.connect(1, 1); err != nil {
		return err
	}
	name := in.args[0]
	app, _, err := in.client.Application(in.ctx, name, api.Query{})
	if api.CodeOf(err) == api.NotFound {
		if c := in.findContainer(name); c != nil {
			return in.follower().CopyLogs(in.ctx, c, *following, in.stdout, in.stderr)
		}
		return in.noSuchApplication(name)
	} else if err != nil {
		return err
	}
	containers, _, err := in.client.Containers(in.ctx, name, api.Query{})
	if err != nil {
		return err
	}
	prefixed := app.Count > 1 || len(containers) > 1
	if *following {
		return in.followLogs(name, prefixed)
	}
	var failures []error
	for _, c := range containers {
		failures = append(failures, in.printLogs(in.ctx, &c, false, prefixed))
	}
	return errors.Join(failures...)
}

// findContainer relies on a container's ID starting with its application's name.
func (in *invocation) findContainer(id string) *api.Container {
	containers, _, _ := in.client.Containers(in.ctx, id[:max(strings.LastIndex(id, "-"), 0)], api.Query{}) // a failure finds none
	if i := slices.IndexFunc(containers, func(c api.Container) bool { return c.ID == id }); i >= 0 {
		return &containers[i]
	}
	return nil
}

func (in *invocation) followLogs(name string, prefixed bool) error {
	var copies errgroup.Group
	var full sync.Once
	copies.SetLimit(maxFollowed)
	seen := map[string]bool{}
	err := in.followApplication(in.ctx, name, func(app *api.Application) (bool, error) {
		var containers []api.Container
		err := in.persist(in.ctx, func() (err error) {
			containers, _, err = in.client.Containers(in.ctx, name, api.Query{})
			return err
		})
		before := seen
		seen = make(map[string]bool, len(containers))
		for _, c := range containers {
			if seen[c.ID] = true; !before[c.ID] {
				follow := func() error {
					if err := in.printLogs(in.ctx, &c, true, prefixed || app.Count > 1); err != nil {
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

func (in *invocation) printLogs(ctx context.Context, c *api.Container, following, prefixed bool) error {
	stdout, stderr := in.stdout, in.stderr
	if prefixed {
		out, errs := &prefixer{to: stdout, prefix: c.ID + " | "}, &prefixer{to: stderr, prefix: c.ID + " | "}
		defer out.flush()
		defer errs.flush()
		stdout, stderr = out, errs
	}
	if err := in.follower().CopyLogs(ctx, c, following, stdout, stderr); err != nil {
		return fmt.Errorf("%s: %w", c.ID, err)
	}
	return nil
}

// prefixer writes whole lines, each after a prefix, so that those of several containers do not mix.
type prefixer struct {
	to      io.Writer
	prefix  string
	partial []byte
}

func (p *prefixer) Write(data []byte) (int, error) {
	var out []byte
	for line := range bytes.Lines(append(p.partial, data...)) {
		if p.partial = nil; !bytes.HasSuffix(line, []byte("\n")) && len(line) < maxLineBytes {
			p.partial = line
		} else {
			out = fmt.Appendf(out, "%s%s\n", p.prefix, bytes.TrimSuffix(line, []byte("\n")))
		}
	}
	_, err := p.to.Write(out)
	return len(data), err
}

func (p *prefixer) flush() {
	if len(p.partial) > 0 {
		fmt.Fprintf(p.to, "%s%s\n", p.prefix, p.partial)
	}
}
