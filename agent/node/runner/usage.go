package runner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/muster-cluster/muster/agent/node/cgroup"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
)

// usageWindow is the time over which the use of CPU is averaged: two periods of a cpu_limit.
const usageWindow = 200 * time.Millisecond

// usage measures the containers, and returns them in the same order.
func (r *Runner) usage(ctx context.Context, ids []string) []view.Usage {
	groups, before := make([]cgroup.Group, len(ids)), make([]cgroup.Sample, len(ids))
	r.mu.Lock()
	for i, id := range ids {
		if c := r.containers[id]; c != nil {
			groups[i] = c.Cgroup
		}
	}
	r.mu.Unlock()
	began, failures := time.Now(), make([]error, len(ids))
	for i, group := range groups {
		before[i], failures[i] = group.Sample()
	}
	rpc.Sleep(ctx, usageWindow)
	elapsed := time.Since(began)
	usages := make([]view.Usage, len(ids))
	for i, group := range groups {
		usage := view.Usage{Container: ids[i], Node: r.cfg.Node, Note: r.unenforced()}
		now, unread := group.Sample()
		used, ended := usedBetween(before[i], now, elapsed)
		if err := cmp.Or(failures[i], unread, ended); err == nil {
			usage.Measured, usage.Used, usage.Processes = true, used, now.Processes
		} else if usage.Note == "" {
			usage.Note = "not measured: " + err.Error()
		}
		usages[i] = usage
	}
	return usages
}

// usedBetween fails if the group was removed meanwhile, after which it reads as all zeros.
func usedBetween(before, now cgroup.Sample, elapsed time.Duration) (structs.Resources, error) {
	if now.CPUTime < before.CPUTime {
		return structs.Resources{}, errors.New("it ended meanwhile")
	}
	return structs.Resources{CPU: structs.MilliCPU(now.CPUTime-before.CPUTime) * structs.Core / structs.MilliCPU(elapsed), Memory: now.Memory}, nil
}

func (r *Runner) unenforced() string {
	missing := slices.DeleteFunc(slices.Clone(cgroup.Limiters), func(name string) bool { return slices.Contains(r.cfg.Fingerprint.Enforced, name) })
	if len(missing) == 0 {
		return ""
	}
	return "no limit on " + strings.Join(missing, ", ") + ": " + r.cfg.Fingerprint.Unenforced
}
