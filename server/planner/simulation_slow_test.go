//go:build slow

package planner

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// randomQueues applies a tree two deep, whose shape is always the same, and returns its leaves.
func (w *world) randomQueues() (leaves []string) {
	var file strings.Builder
	for _, siblings := range [][]string{{"a", "b", "p"}, {"p.x", "p.y"}} {
		left := 100
		for _, i := range w.Perm(len(siblings)) {
			guarantee := w.IntN(left + 1)
			left -= guarantee
			fmt.Fprintf(&file, "queue %q {\nguarantee = \"%d%%\"\nmax = \"%d%%\"\npriority = %d\n",
				siblings[i], guarantee, pick(w, 100, 100, min(100, guarantee+1+w.IntN(40))), pick(w, 0, 0, 1))
			if siblings[i] != "p" {
				fmt.Fprintf(&file, "order = %q\n%s\n", pick(w, "fair", "fifo"), pick(w, "", `reclaim_after = "3s"`))
			}
			file.WriteString("}\n")
		}
	}
	w.apply(file.String())
	return []string{"default", "a", "b", "p.x", "p.y"}
}

// simulate changes a random cluster at random, and calls check whenever it has come to rest.
// In a uniform one all containers are alike, so that nothing but the queues decides who gets room.
func simulate(t *testing.T, uniform bool, check func(*world) error) {
	seed := testutil.Seed(t)
	for round := range uint64(12) {
		w := newWorld(t, seed+round)
		for range 1 + w.IntN(5) {
			w.addNode(4+w.IntN(12), func(o *structs.Fingerprint) {
				o.Meta, o.Counted = map[string]string{"zone": pick(w, "east", "west")}, map[string]int{"gpu": w.IntN(3)}
			})
		}
		leaves := w.randomQueues()
		for step := range 60 {
			if w.change(leaves, uniform); w.IntN(3) == 0 {
				w.plan() // the next change comes in the midst of things
				continue
			}
			w.settle()
			if err := check(w); err != nil {
				t.Fatalf("seed %d, step %d: %v\n%s", seed+round, step, err, w.describe())
			}
		}
	}
}

func (w *world) change(leaves []string, uniform bool) {
	w.now += structs.Time(w.Int64N(int64(2 * structs.Second)))
	switch n, node := w.IntN(7), pick(w, w.nodes...); w.IntN(12) {
	case 0:
		w.randomQueues()
	case 1:
		w.failOver()
	case 2:
		commit(w, fsm.Silence, structs.Named{Name: node})
	case 3:
		_, _ = try(w, fsm.Stop, wire.Stopping{Name: fmt.Sprint("app", n)}) // there may be none
	case 4, 5, 6:
		w.report(node, func(c *structs.Container) *structs.Exit {
			if w.fsm.State().Application(c.Application).Kind == structs.Job && w.IntN(3) == 0 {
				return &structs.Exit{}
			}
			return obey(c)
		})
	default:
		name, kind, cores := fmt.Sprint("app", n), []string{"fleet", "job"}[n%2], 1
		settings := []string{fmt.Sprintf("queue = %q\npriority = %d", leaves[n%len(leaves)], w.IntN(2)), pick(w, "", "pack = true", `spread = "node"`, `spread = "zone"`)}
		if !uniform {
			cores, name = 1+n*5%4, strings.Replace(name, "app6", "arena", 1)
			settings = append(settings, []string{"", `memory = "20GiB"`, `resources = { gpu = 1 }`, `constraint "zone" { in = ["east"] }`, `port "p" { static = 80 }`, "", ""}[n])
		}
		w.apply(app(kind, name, 1+w.IntN(25), cores, settings...))
	}
}

// waiter is an application that lacks containers, with the queues above it.
type waiter struct {
	view.ApplicationStatus
	need structs.Need
	path []view.QueueStatus
}

func (w *world) waiters() (waiters []waiter) {
	state := w.fsm.State()
	for _, app := range state.Statuses() {
		if !app.Unfinished() || app.Live-app.Draining+app.Succeeded >= app.Count {
			continue
		}
		waiters = append(waiters, waiter{ApplicationStatus: app, need: app.Need(state.Template(app.Name, app.Revision)), path: w.pathOf(app.Queue)})
	}
	return waiters
}

func (w *world) pathOf(leaf string) (path []view.QueueStatus) {
	for _, q := range w.fsm.State().QueueStatuses() {
		if q.Name == leaf || q.Name == structs.ParentQueue(leaf) {
			path = append(path, q)
		}
	}
	return path
}

// The state machine refuses what would be granted twice or pass a max, and plan fails the test at any refusal.
func TestNothingWaitsWithoutCause(t *testing.T) {
	t.Parallel()
	simulate(t, false, func(w *world) error {
		reserved := strings.Contains(w.describe(), "is reserved for it")
		for _, app := range w.waiters() {
			if app.Waiting == "" || app.Missing == 0 {
				return fmt.Errorf("%s waits without a reason", app.Name)
			}
			allowed := !reserved
			for _, q := range app.path {
				allowed = allowed && q.Used.Plus(app.need.Resources).Within(q.Bounds.Max)
				for _, kind := range q.Counted {
					wanted := app.need.Counted[kind.Name]
					allowed = allowed && (wanted == 0 || kind.Used+wanted <= kind.Max)
				}
			}
			for _, worker := range w.fsm.State().Workers() {
				if allowed && worker.Refuses(app.need) == structs.Fits {
					return fmt.Errorf("%s waits, and fits on %s", app.Name, worker.Node)
				}
			}
		}
		for _, c := range w.fsm.State().Containers(&wire.ContainerQuery{}) {
			if c.Charged() && c.Notice != nil {
				return fmt.Errorf("%s stays warned", c.ID)
			}
		}
		return nil
	})
}

func TestSharesConverge(t *testing.T) {
	t.Parallel()
	simulate(t, true, func(w *world) error {
		for _, app := range w.waiters() {
			owed := true
			for _, q := range app.path {
				owed = owed && q.Used.Plus(app.need.Resources).Within(q.Bounds.Guarantee)
			}
			if owed {
				return fmt.Errorf("%s waits within its guarantee", app.Name)
			}
		}
		return nil
	})
}
