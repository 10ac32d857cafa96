package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/muster-cluster/muster/agent/node/inputs"
	"github.com/muster-cluster/muster/agent/node/keeper"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// A program may die of a signal that comes before it has set itself up. So none is sent until it has run for signalAfter and passed its checks,
// or else for slowStart, since the signal may be what mends those.
const signalAfter, slowStart = time.Second, 30 * time.Second

// fetchInputs waits for the container's secrets and token, and gives the preparation a template that has them.
func (p *preparation) fetchInputs(ctx context.Context) (err error) {
	waited := false
	p.given, err = p.inputs.Fetch(ctx, wire.InputsQuery{Container: p.identity.ID}, func(err error) {
		waited = true
		p.sayPreparing(p.c, structs.TrimOutput("waiting for its secrets: "+err.Error()))
	})
	if waited {
		p.sayPreparing(p.c, cmp.Or(describeFetch(p.template), "it has its secrets"))
	}
	if err == nil {
		p.dir, err = p.inputs.MakeDir()
	}
	p.template = p.template.WithSecrets(p.given.Secrets).WithInputsIn(p.dir.Files())
	return err
}

// writeInputs follows all that is slow, so that the templates are fresh at the start.
func (p *preparation) writeInputs(ctx context.Context, launch *keeper.Launch) error {
	if err := p.dir.Fill(p.identity.Application, p.template, p.given, launch.Env, launch.Account); err != nil {
		return fmt.Errorf("write its secrets: %w", err)
	}
	renderer, err := p.inputs.Renderer(p.dir)
	if err != nil {
		return err
	}
	defer renderer.Close()
	return renderer.RenderFirst(ctx, func(reason string) { p.sayPreparing(p.c, "waiting, since "+reason) })
}

// followInputs is called with the lock held, once a container has a record. Its files then follow the cluster until it ends.
func (r *Runner) followInputs(c *container) {
	if c.Inputs == "" || c.stopInputs != nil || c.Ended() {
		return
	}
	ctx, cancel := context.WithCancel(r.lifetime)
	dir, done := inputs.Dir(c.Inputs), make(chan struct{})
	c.stopInputs = func() {
		cancel()
		<-done
	}
	report := func(status structs.InputStatus) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if c.inputs = &status; c.hasNews() {
			r.toReport.Add(c.id())
		}
	}
	r.helpers.Go(func() {
		defer close(done)
		renderer, err := r.inputs.Renderer(dir)
		if err != nil {
			report(structs.InputStatus{Trouble: "its secrets and templates are lost, so restart it: " + err.Error()})
			return
		}
		defer renderer.Close()
		renderer.Follow(ctx, inputs.Program{Report: report, Signal: func(signal structs.Signal) bool { return r.signalIfSetUp(c, signal) }})
	})
}

func (r *Runner) signalIfSetUp(c *container, signal structs.Signal) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	uptime := time.Since(c.Process.StartedAt.Std())
	passing := !slices.ContainsFunc(c.Checks, func(check structs.Check) bool {
		return !check.Deletable && !(&structs.Container{Conditions: c.conditions}).Condition(check.Name).True
	})
	if !c.Runs() || uptime < signalAfter || !passing && !c.wasReady && uptime < slowStart {
		return false
	}
	if err := keeper.Signal(c.Record, signal); err != nil {
		r.log.Warn("could not tell a container that its template has changed", "container", c.id(), "error", err)
	}
	return true
}

// releaseInputs is called with the lock held, for a container that has ended.
func (r *Runner) releaseInputs(c *container) {
	if dir, stop := inputs.Dir(c.Inputs), c.stopInputs; dir != "" {
		r.helpers.Go(func() {
			if stop != nil {
				stop()
			}
			dir.Remove()
		})
	}
}

// sweepInputs removes those of the containers that ended, or never started, while no agent ran.
func (r *Runner) sweepInputs() {
	r.mu.Lock()
	defer r.mu.Unlock()
	var inUse []string
	for _, c := range r.containers {
		if !c.Ended() {
			inUse = append(inUse, c.Inputs)
		}
	}
	r.inputs.Sweep(inUse)
}

// withInputs returns the template as the container had it at its start, for a command beside that.
func withInputs(t *structs.Template, dir string) *structs.Template {
	if dir == "" {
		return t
	}
	record, _ := inputs.Dir(dir).Record() // if that is lost, its status says so
	return t.WithSecrets(cmp.Or(record, &inputs.Record{}).Secrets).WithInputsIn(inputs.Dir(dir).Files())
}
