package runner

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/muster-cluster/muster/agent/cgroup"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

// usageWindow is the time over which the use of CPU is averaged: two periods of a cpu_limit.
const usageWindow = 200 * time.Millisecond

// usage measures the containers, and returns them in the same order.
func (r *Runner) usage(ctx context.Context, ids []string) []structs.Usage {
	groups, before := make([]cgroup.Group, len(ids)), make([]cgroup.Sample, len(ids))
	r.mu.Lock()
	for i, id := range ids {
		if c := r.containers[id]; c != nil {
			groups[i] = c.Cgroup
		}
	}
	r.mu.Unlock()
	began := time.Now()
	for i, group := range groups {
		before[i], _ = group.Sample() // the second reading fails too
	}
	rpc.Sleep(ctx, usageWindow)
	elapsed := time.Since(began)

	usages := make([]structs.Usage, len(ids))
	for i, group := range groups {
		usage := structs.Usage{Container: ids[i], Node: r.cfg.Node, Note: r.unenforced()}
		if now, err := group.Sample(); err == nil {
			cpu := structs.MilliCPU(now.CPUTime-before[i].CPUTime) * structs.Core / structs.MilliCPU(elapsed)
			usage.Measured, usage.Used, usage.Processes = true, structs.Resources{CPU: cpu, Memory: now.Memory}, now.Processes
		} else if usage.Note == "" {
			usage.Note = "not measured: " + err.Error()
		}
		usages[i] = usage
	}
	return usages
}

func (r *Runner) unenforced() string {
	missing := slices.DeleteFunc(slices.Clone(cgroup.Limiters), func(name string) bool { return slices.Contains(r.cfg.Offer.Enforced, name) })
	if len(missing) == 0 {
		return ""
	}
	return "no limit on " + strings.Join(missing, ", ") + ": " + r.cfg.Offer.Unenforced
}
