package keeper

import (
	"cmp"
	"syscall"

	"github.com/muster-cluster/muster/structs"
)

// meter adds up what a container's processes have used, as each of them ends.
type meter struct {
	// waited is what the kernel has said of the first process and those that it waited for. It serves where there is no cgroup.
	waited syscall.Rusage
	total  structs.Consumption
	// sidecars has the peak of each, since those run beside the rest.
	sidecars map[string]structs.Bytes
}

// measure is called while the cgroup is still there.
func (c *container) measure() {
	used, waited := c.Cgroup.Consumed(), &c.meter.waited
	used.CPUTime = cmp.Or(used.CPUTime, structs.Duration(waited.Utime.Nano()+waited.Stime.Nano()))
	used.PeakMemory = cmp.Or(used.PeakMemory, structs.Bytes(waited.Maxrss)<<10)
	m := &cmp.Or(c.parent, c).meter
	if m.total.CPUTime += used.CPUTime; c.parent == nil && c.Process.StartedAt != 0 {
		m.total.Elapsed = structs.Now().Sub(c.Process.StartedAt)
	}
	if c.parent == nil || c.parent.Process.Group.Task(c.Task).Kind != structs.SidecarTask {
		m.total.PeakMemory = max(m.total.PeakMemory, used.PeakMemory)
		return
	} else if m.sidecars == nil {
		m.sidecars = map[string]structs.Bytes{}
	}
	m.sidecars[c.Task] = max(m.sidecars[c.Task], used.PeakMemory)
}

// sum returns nil if nothing could be measured.
func (m *meter) sum() *structs.Consumption {
	sum := m.total
	for _, peak := range m.sidecars {
		sum.PeakMemory += peak
	}
	if sum.CPUTime == 0 && sum.PeakMemory == 0 {
		return nil
	}
	return &sum
}
