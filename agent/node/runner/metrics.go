package runner

import (
	"cmp"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/muster-cluster/muster/agent/node/cgroup"
	"github.com/muster-cluster/muster/agent/node/keeper"
	"github.com/muster-cluster/muster/internal/datadir"
	"github.com/muster-cluster/muster/internal/metric"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// maxContainerSeries bounds the containers that have metrics of their own.
const maxContainerSeries = 1024

var (
	nodeCPU       = metric.Gauge("node_cpu_cores", "Cores that this node offers, and has granted.", "node", "kind")
	nodeMemory    = metric.Gauge("node_memory_bytes", "Memory that this node offers, has granted, and its containers use.", "node", "kind")
	nodeDisk      = metric.Gauge("node_disk_bytes", "Room on this node's disk that is free, that containers have reserved, and that it keeps free.", "node", "kind")
	nodeCPUTime   = metric.Counter("node_cpu_seconds_total", "CPU time that this node's containers have used.", "node")
	nodeThrottled = metric.Counter("node_cpu_throttled_seconds_total", "Time for which cpu_limit has held back this node's containers.", "node")

	ofContainer        = []string{"node", "queue", "application", "container"}
	containerCPUTime   = metric.Counter("container_cpu_seconds_total", "CPU time of a container and its running tasks.", ofContainer...)
	containerThrottled = metric.Counter("container_cpu_throttled_seconds_total", "Time for which its cpu_limit has held it back.", ofContainer...)
	containerMemory    = metric.Gauge("container_memory_bytes", "Memory that it uses.", ofContainer...)
	containerDisk      = metric.Gauge("container_disk_bytes", "Room that its files take, if it has a disk setting.", ofContainer...)
)

// reading is what one running container uses. Only the lock's holder may follow c.
type reading struct {
	c      *container
	record keeper.Record
	cgroup.Sample
}

// read measures the running containers of an application, or all for "". It leaves out any without a cgroup.
func (r *Runner) read(application string) (readings []reading) {
	var running []reading
	r.mu.Lock()
	for _, c := range r.containers {
		if c.Runs() && (application == "" || c.Identity.Application == application) {
			running = append(running, reading{c: c, record: c.Record})
		}
	}
	r.mu.Unlock()
	for _, each := range running {
		var err error
		if each.Sample, err = each.record.Cgroup.Sample(); err == nil && each.CPUTime > 0 { // a group that has just gone reads as zeros
			r.addTasks(&each)
			readings = append(readings, each)
		}
	}
	return readings
}

func (r *Runner) addTasks(to *reading) {
	for _, status := range cmp.Or(to.record.Process.Group, &structs.Group{}).Tasks {
		if task, err := r.store.TaskRecord(to.record.Identity.ID, status.Name); err == nil && task.Runs() {
			used, _ := task.Cgroup.Sample() // one that has just ended adds nothing
			to.CPUTime, to.Throttled, to.Memory = to.CPUTime+used.CPUTime, to.Throttled+used.Throttled, to.Memory+used.Memory
		}
	}
}

func (r *Runner) meters(q *wire.MeterQuery) []wire.Meter {
	return structs.Each(r.read(q.Application), func(each reading) wire.Meter {
		m := wire.Meter{Container: each.record.Identity.ID, CPUTime: each.CPUTime, Age: structs.Now().Sub(each.record.Process.StartedAt), Memory: each.Memory}
		if q.Peak {
			m.PeakMemory = max(each.record.Cgroup.Consumed().PeakMemory, m.Memory)
		}
		return m
	})
}

// count adds to the node's totals, which must not fall when a container goes. It is called with the lock held.
func (r *Runner) count(c *container, now cgroup.Sample) {
	if c.inherited { // the last run of the agent has counted most of that
		c.counted, c.inherited = now, false
	}
	more := cgroup.Sample{CPUTime: max(now.CPUTime-c.counted.CPUTime, 0), Throttled: max(now.Throttled-c.counted.Throttled, 0)}
	for _, sum := range []*cgroup.Sample{&r.totals, &c.counted} {
		sum.CPUTime, sum.Throttled = sum.CPUTime+more.CPUTime, sum.Throttled+more.Throttled
	}
}

// Metrics measures the node, and if asked gives each container's share too.
func (r *Runner) Metrics(perContainer bool) (out []prometheus.Metric) {
	readings := r.read("")
	slices.SortFunc(readings, func(a, b reading) int { return cmp.Compare(a.record.Identity.ID, b.record.Identity.ID) })
	free, unread := datadir.Free(r.cfg.Dir)
	r.mu.Lock()
	defer r.mu.Unlock()
	var (
		node          = r.cfg.Node
		granted       structs.Resources
		used, ownDisk structs.Bytes
	)
	for _, c := range r.containers {
		if !c.Ended() {
			granted, ownDisk = granted.Plus(c.Identity.Resources), ownDisk+c.Identity.Disk
		}
	}
	for i, each := range readings {
		r.count(each.c, each.Sample)
		if used += each.Memory; perContainer && i < maxContainerSeries && each.c.queue != "" { // the queue says who may see it
			out = append(out, each.metrics(node)...)
		}
	}
	if unread == nil {
		out = append(out, nodeDisk.Of(float64(free), node, "free"))
	}
	offered := r.cfg.Fingerprint.Capacity
	return append(out,
		nodeCPU.Of(offered.CPU.Cores(), node, "offered"), nodeCPU.Of(granted.CPU.Cores(), node, "granted"),
		nodeMemory.Of(float64(offered.Memory), node, "offered"), nodeMemory.Of(float64(granted.Memory), node, "granted"), nodeMemory.Of(float64(used), node, "used"),
		nodeDisk.Of(float64(ownDisk), node, "reserved"), nodeDisk.Of(float64(r.cfg.MinFreeDisk), node, "minimum"),
		nodeCPUTime.Of(r.totals.CPUTime.Std().Seconds(), node), nodeThrottled.Of(r.totals.Throttled.Std().Seconds(), node),
	)
}

func (m reading) metrics(node string) []prometheus.Metric {
	labels := []string{node, m.c.queue, m.c.Identity.Application, m.c.id()}
	out := []prometheus.Metric{
		containerCPUTime.Of(m.c.counted.CPUTime.Std().Seconds(), labels...), containerThrottled.Of(m.c.counted.Throttled.Std().Seconds(), labels...),
		containerMemory.Of(float64(m.Memory), labels...),
	}
	if m.c.Identity.Disk > 0 {
		out = append(out, containerDisk.Of(float64(m.c.diskUsed), labels...))
	}
	return out
}
