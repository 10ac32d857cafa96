package command

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
)

var _ = declare(sectionCluster,
	command{name: "nodes", summary: "List the nodes that take work, and how full they are", setup: listWorkers},
)

func listWorkers(in *invocation) action {
	asJSON, q := in.jsonFlag(), in.staleFlag()
	return in.connect(0, 0, func() error {
		workers, someHidden, err := listVisible(in, "node that takes work; that takes read on each node",
			func(c *api.Client) ([]api.Worker, uint64, error) { return c.Workers(in.ctx, *q) })
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(in.stdout, workers)
		case len(workers) == 0 && someHidden:
			return nil
		case len(workers) == 0:
			in.say("No node takes work; `muster members` lists the agents, and -work has one take it.")
			return nil
		}
		headings := []string{"Node", "Address", "State", "CPU", "Memory", "Meta"}
		if slices.ContainsFunc(workers, func(w api.Worker) bool { return len(w.Counted) > 0 }) {
			headings = append(headings, "Resources")
		}
		t := newTable(in.stdout, headings...)
		defer t.end()
		for _, w := range workers {
			counted := structs.Each(slices.Sorted(maps.Keys(w.Counted)), func(kind string) string {
				return fmt.Sprintf("%d of %d %s", w.UsedCounted[kind], w.Counted[kind], kind)
			})
			t.row(w.Node, w.Address, workerState(w),
				fmt.Sprintf("%s of %s", structs.MilliCPU(w.Used.MilliCPU), structs.MilliCPU(w.Capacity.MilliCPU)),
				fmt.Sprintf("%s of %s", structs.Bytes(w.Used.MemoryBytes), structs.Bytes(w.Capacity.MemoryBytes)), joinPairs(w.Meta), strings.Join(counted, ", "))
		}
		return nil
	})
}

func workerState(w api.Worker) string {
	switch {
	case !w.SilentSince.IsZero():
		return "silent"
	case w.Leaving:
		return "leaving"
	case w.Drain != nil:
		return "draining"
	}
	return "ready"
}
