package terraform

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/workload"
)

const (
	// maxLineBytes is where a line without an end is cut.
	maxLineBytes = 64 << 10
	// endTimeout bounds the wait for an interrupted container to end.
	endTimeout = time.Minute
)

// oneOff is the part of a job's settings that a provisioner takes.
type oneOff struct{ outline []workload.Outline }

func newOneOff() oneOff {
	taken := []string{"command", "env", "env_kv", "image", "image_auth_kv", "entrypoint", "queue", "cpu", "memory", "user", "grace", "time_limit"}
	return oneOff{slices.DeleteFunc(workload.SpecOutline(), func(o workload.Outline) bool { return !slices.Contains(taken, o.Name) })}
}

func (p oneOff) fields() fields {
	return slices.Concat(settingFields(p.outline), fields{
		{name: "node", of: cty.String, about: "The name or the address of the node to run on. By default a `connection` block's `host`, or else any"},
		{name: "timeout", of: cty.String, about: "How long to wait for a node to take it. By default `\"10m\"`"},
	}, connectionFields())
}

func (p oneOff) job(config object) (api.Spec, error) {
	name := cty.StringVal("provision-" + strings.ToLower(rand.Text()[:8]))
	spec, invalid := workload.ReadSpec(structs.Job, p.outline, settingsOnly(p.outline, config.with(object{"name": name})))
	spec.Transient = true
	_, badTimeout := timeoutOf(config)
	job, err := recode[api.Spec](spec)
	return job, errors.Join(invalid, badTimeout, checkName(config, "node", "node"), checkConnection(config), err)
}

// run runs one container, and passes each line of its output to say.
func (p oneOff) run(ctx context.Context, config object, host string, say func(line string)) error {
	job, err := p.job(config)
	if err != nil {
		return err
	}
	client, err := connect(config)
	if err != nil {
		return err
	}
	defer client.Close()
	follower := api.Follower{Client: client, Note: func(format string, args ...any) { say(fmt.Sprintf(format, args...)) }}
	timeout, _ := timeoutOf(config) // job has checked it
	if host = cmp.Or(config.text("node"), host); host != "" {
		nodes, err := awaitWorkers(ctx, follower, host, timeout)
		if err != nil {
			return err
		}
		job.Constraints = []api.Constraint{{Key: structs.NodeKey, In: nodes}}
	}
	stdout, stderr := &lineWriter{say: say}, &lineWriter{say: say}
	exit, err := follower.Run(ctx, job, timeout, stdout, stderr)
	stdout.flush()
	stderr.flush()
	switch {
	case ctx.Err() != nil:
		return awaitEnd(follower, job.Name)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("no node took it within the timeout of %s", timeout)
	case err == nil && (exit.Code != 0 || exit.Message != ""):
		return fmt.Errorf("job %s: %s", job.Name, (*structs.Exit)(exit))
	}
	return err
}

// awaitWorkers names the nodes that take work, and have that name or address.
// It waits for one, since the machine may be what Terraform has just made.
func awaitWorkers(ctx context.Context, f api.Follower, host string, timeout time.Duration) (nodes []string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	missing := fmt.Sprintf("no node that takes work, and that the token may see, has the name or address %q", host)
	note := sync.OnceFunc(func() { f.Note("%s; waiting for one", missing) })
	read := func(q api.Query) ([]api.Worker, uint64, error) { return f.Client.Workers(ctx, q) }
	err := api.Follow(ctx, f, read, func(workers []api.Worker) (bool, error) {
		for _, w := range workers {
			if strings.EqualFold(w.Node, host) || w.Address == host {
				nodes = append(nodes, w.Node)
			}
		}
		if len(nodes) == 0 {
			note()
		}
		return len(nodes) > 0, nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%s, after the timeout of %s; `muster members` lists the nodes", missing, timeout)
	}
	return nodes, err
}

// awaitEnd keeps Terraform from exiting while the container of a deleted job is still there.
func awaitEnd(follower api.Follower, job string) error {
	ctx, cancel := context.WithTimeout(context.Background(), endTimeout)
	defer cancel()
	if err := ignoreMissing(follower.Application(ctx, job, func(*api.Application) (bool, error) { return false, nil })); err != nil {
		return fmt.Errorf("it was interrupted, and the container may be running still; see `muster status %s`", job)
	}
	return errors.New("it was interrupted, and the container has ended")
}

// lineWriter cuts a stream into lines of text.
type lineWriter struct {
	say     func(string)
	partial []byte
}

func (w *lineWriter) Write(data []byte) (int, error) {
	for line := range bytes.Lines(data) {
		if w.partial = append(w.partial, line...); bytes.HasSuffix(line, []byte("\n")) || len(w.partial) >= maxLineBytes {
			w.flush()
		}
	}
	return len(data), nil
}

func (w *lineWriter) flush() {
	if len(w.partial) > 0 {
		w.say(strings.TrimRight(string(w.partial), "\r\n"))
		w.partial = w.partial[:0]
	}
}
