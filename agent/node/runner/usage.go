package runner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/muster-cluster/muster/agent/node/cgroup"
	"github.com/muster-cluster/muster/agent/node/keeper"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
)

// usageWindow is the time over which the use of CPU is averaged: two periods of a cpu_limit.
const usageWindow = 200 * time.Millisecond

// usage measures the containers, each followed by its tasks that run.
func (r *Runner) usage(ctx context.Context, ids []string) []view.Usage {
	var (
		usages []view.Usage
		groups []cgroup.Group
	)
	add := func(id string, record keeper.Record) {
		limit := structs.Resources{CPU: record.Limits.CPU, Memory: record.Limits.Memory}
		usages, groups = append(usages, view.Usage{Container: id, Task: record.Task, Node: r.cfg.Node, Limit: limit, Note: r.unenforced()}), append(groups, record.Cgroup)
	}
	for _, id := range ids {
		r.mu.Lock()
		record := cmp.Or(r.containers[id], &container{}).Record
		r.mu.Unlock()
		if record.Runs() || record.Process.Group == nil {
			add(id, record)
		}
		for _, status := range cmp.Or(record.Process.Group, &structs.Group{}).Tasks {
			if task, err := r.store.TaskRecord(id, status.Name); err == nil && task.Runs() {
				add(id, task)
			}
		}
	}
	before := make([]cgroup.Sample, len(groups))
	began, failures := time.Now(), make([]error, len(groups))
	for i, group := range groups {
		before[i], failures[i] = group.Sample()
	}
	rpc.Sleep(ctx, usageWindow)
	elapsed := time.Since(began)
	for i, group := range groups {
		usage := &usages[i]
		now, unread := group.Sample()
		used, ended := usedBetween(before[i], now, elapsed)
		if err := cmp.Or(failures[i], unread, ended); err == nil {
			usage.Measured, usage.Used, usage.Processes = true, used, now.Processes
		} else if usage.Note == "" {
			usage.Note = "not measured: " + err.Error()
		}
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
