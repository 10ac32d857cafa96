package command

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
)

var _ = declare(sectionWork,
	command{name: "queues", summary: "Show the tree of queues, with what each uses, is guaranteed and waits for", setup: queues},
)

func queues(in *invocation) action {
	asJSON := in.jsonFlag()
	return in.connect(0, 0, func() error {
		all, _, err := listVisible(in, "queue; that takes read on each",
			func(c *api.Client) ([]api.Queue, uint64, error) { return c.Queues(in.ctx, api.Query{}) })
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(in.stdout, all)
		}
		headings := []string{"Queue", "State", "Used", "Guaranteed", "Max", "Applications", "Waiting"}
		if slices.ContainsFunc(all, func(q api.Queue) bool { return len(q.Pool) > 0 }) {
			headings = append(headings, "Pool")
		}
		t := newTable(in.stdout, headings...)
		defer t.end()
		lines := branches(structs.Each(all, func(q api.Queue) int { return strings.Count(q.Name, ".") }))
		for i, q := range all {
			used, guarantee, most := describeResources(q.Used), describeResources(q.Bounds.Guarantee), describeResources(q.Bounds.Max)
			for _, c := range q.Counted {
				with := func(text string, n int) string { return fmt.Sprintf("%s, %d %s", text, n, c.Name) }
				used, guarantee, most = with(used, c.Used), with(guarantee, c.Guarantee), with(most, c.Max)
			}
			t.row(lines[i]+q.Name, q.State, used, describeShare(q.Guarantee, guarantee), describeShare(q.Max, most),
				strconv.Itoa(q.Applications), strconv.Itoa(q.Waiting), joinPairs(q.Pool))
		}
		return nil
	})
}

func describeShare(share api.Share, amount string) string {
	return fmt.Sprintf("%s (%s)", amount, strings.Join(slices.Compact([]string{share.CPU, share.Memory}), ", "))
}

func (in *invocation) deleteQueue(name string) error {
	if err := in.client.DeleteQueue(in.ctx, name); err != nil {
		return err
	}
	in.say("queue %s: deleted", name)
	return nil
}
