package command

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
)

var _ = declare(sectionWork,
	command{
		name: "usage", arguments: "NAME", summary: "Show what a fleet's or a job's containers really use", setup: usage,
		examples: []string{"muster usage web"},
	},
)

func usage(in *invocation) action {
	asJSON := in.jsonFlag()
	return in.connect(1, 1, func() error {
		name := in.args[0]
		usages, err := in.client.Usage(in.ctx, name)
		switch {
		case api.CodeOf(err) == api.NotFound:
			return in.noSuchApplication(name)
		case err != nil:
			return err
		case *asJSON:
			return printJSON(in.stdout, usages)
		case len(usages) == 0:
			in.say("%s has no running container.", name)
			return nil
		}
		containers, _, err := in.client.Containers(in.ctx, name, api.Query{})
		if err == nil {
			in.showUsage(usages, containers)
		}
		return err
	})
}

// showUsage puts each container's use beside its grant.
func (in *invocation) showUsage(usages []api.Usage, containers []api.Container) {
	t := newTable(in.stdout, "Container", "Node", "CPU", "Memory", "Processes", "Note")
	defer t.end()
	for _, u := range usages {
		i := slices.IndexFunc(containers, func(c api.Container) bool { return c.ID == u.Container })
		if i < 0 {
			continue
		}
		cpu, memory, processes := "?", "?", "?"
		if u.Measured {
			cpu, memory, processes = structs.MilliCPU(u.Used.MilliCPU).String(), structs.Bytes(u.Used.MemoryBytes).String(), strconv.Itoa(u.Processes)
		}
		name, grant := u.Container, cmp.Or(u.Limit, containers[i].Resources)
		if u.Task != "" {
			name += " " + u.Task
		}
		t.row(name, u.Node, fmt.Sprintf("%s of %s", cpu, structs.MilliCPU(grant.MilliCPU)),
			fmt.Sprintf("%s of %s", memory, structs.Bytes(grant.MemoryBytes)), processes, u.Note)
	}
}

// showHistory sums up the last hour, or as much of it as the leader has seen.
func (in *invocation) showHistory(points []api.UsagePoint) {
	points = slices.DeleteFunc(points, func(p api.UsagePoint) bool { return p.Measured == 0 })
	if len(points) == 0 {
		return
	}
	in.say("")
	t := newTable(in.stdout, "Since "+points[0].Time.Local().Format(time.TimeOnly), "Least", "Mean", "Most")
	defer t.end()
	row := func(name string, value func(api.UsagePoint) int64, show func(int64) string) {
		values, sum := structs.Each(points, value), int64(0)
		for _, v := range values {
			sum += v
		}
		t.row(name, show(slices.Min(values)), show(sum/int64(len(values))), show(slices.Max(values)))
	}
	row("Containers", func(p api.UsagePoint) int64 { return int64(p.Measured) }, func(n int64) string { return strconv.FormatInt(n, 10) })
	row("CPU of all", func(p api.UsagePoint) int64 { return p.Used.MilliCPU }, func(n int64) string { return structs.MilliCPU(n).String() })
	row("Memory of all", func(p api.UsagePoint) int64 { return p.Used.MemoryBytes }, func(n int64) string { return structs.Bytes(n).String() })
}
