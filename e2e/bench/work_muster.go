package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"

	"github.com/muster-cluster/muster/api"
)

var claimRate = figure{"Claims accepted by a real keeper, 128 clients", perSecond}

const claimers = 128

func startMusterWorker(ctx context.Context, b *bench) (*orchestrator, error) {
	c, err := b.launchMuster(ctx, &cluster{name: "muster"}, func(i int) []string {
		if i > 0 {
			return []string{"-work=false"}
		}
		return []string{"-cpu", "100", "-memory", "100GiB"}
	})
	return &orchestrator{
		cluster: c,
		submit: func(c *client, job string, count int, command ...string) error {
			return submitSpec(c, api.Spec{Kind: api.Job, Name: job, Count: &count, Template: api.Template{Command: command}})
		},
		progress: func(c *client, job string, index int) (counts, error) {
			var app api.Application
			if err := c.do(http.MethodGet, fmt.Sprintf("/v1/application/%s?index=%d", job, index), ""); err != nil {
				return counts{}, err
			}
			err := json.Unmarshal(c.body.Bytes(), &app)
			return counts{Running: app.Ready, Succeeded: app.Succeeded, Failed: app.Failed}, err
		},
		remove: func(c *client, job string) error { return c.do(http.MethodDelete, "/v1/application/"+job+"?force", "") },
	}, err
}

func submitSpec(c *client, spec api.Spec) error {
	spec.Template.Resources = api.Resources{MilliCPU: 10, MemoryBytes: 16 << 20}
	body, err := json.Marshal(api.Workload{Specs: []api.Spec{spec}})
	return cmp.Or(err, c.do(http.MethodPut, "/v1/applications", string(body)))
}

func claimsTrial(ctx context.Context, b *bench) error {
	o, err := startMusterWorker(ctx, b)
	if err != nil {
		return err
	}
	defer o.stop()
	c, err := o.dial(ctx, 0)
	if err != nil {
		return err
	}
	o.submit = func(c *client, fleet string, count int, command ...string) error {
		return submitSpec(c, api.Spec{Kind: api.Fleet, Name: fleet, Count: &count, Template: api.Template{Command: command, SDK: "carrier"}})
	}
	w, each := &worker{orchestrator: o, client: c}, b.size(500)
	fleet, err := w.startJob(each*b.samples, counts{Running: each * b.samples}, "/bin/sleep", "1000")
	if err = cmp.Or(err, o.settle(ctx)); err != nil {
		return err
	}
	var given sync.Map
	l, err := o.httpLoad(ctx, claimers, func(c *client, _ int) error {
		var claim api.Claim
		if err := cmp.Or(c.do(http.MethodPut, "/v1/fleet/"+fleet+"/claim", "{}"), json.Unmarshal(c.body.Bytes(), &claim)); err != nil {
			return err
		}
		if _, twice := given.LoadOrStore(claim.ID, true); twice || claim.ClaimID == "" {
			return fmt.Errorf("a claim got %+v, which is empty or was given out before", claim)
		}
		return nil
	})
	if err != nil {
		return err
	}
	defer b.profile(ctx, o.cluster, "claim")()
	return cmp.Or(b.sample(claimRate, o.name, func() (float64, error) { return l.runCount(each) }), w.clear(ctx, fleet))
}
