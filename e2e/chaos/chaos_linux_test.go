//go:build root

package chaos

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

const faultsInARun = 8

// TestChaos makes MUSTER_CHAOS_RUNS runs, or one. Their seeds count up from MUSTER_TEST_SEED.
func TestChaos(t *testing.T) {
	t.Parallel()
	runs, err := strconv.ParseUint(cmp.Or(os.Getenv("MUSTER_CHAOS_RUNS"), "1"), 10, 64)
	Must(t, err)
	first, totals := TestSeed(t), &chaosTotals{faults: map[string]int{}, findings: map[string]finding{}}
	t.Cleanup(func() { t.Log(totals) })
	released := BuildReleased(t)
	for n := range runs {
		seed := first + n
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			var r chaosRun
			t.Cleanup(func() { totals.add(&r, seed, t.Failed()) })
			r.run(t, seed, faultsInARun, func(a *Agent) {
				if a.Name == "client3" && seed%2 == 1 || strings.HasPrefix(a.Name, "server") && a.Name != "server4" && seed%3 == 0 {
					a.Exec.Binary, r.nemesis.released = released, released
				}
			})
			t.Log(strings.Join(r.nemesis.dealt, "; "))
			for checker, f := range r.findings {
				for _, violation := range f.Violations {
					t.Errorf("%s: %s", checker, violation)
				}
			}
		})
	}
}

type chaosTotals struct {
	mu                                                      sync.Mutex
	runs, operations, unknown, containers, preempted, moves int
	failed                                                  []uint64
	faults                                                  map[string]int
	findings                                                map[string]finding
}

func (c *chaosTotals) add(r *chaosRun, seed uint64, failed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.runs++; failed {
		c.failed = append(c.failed, seed)
	}
	operations, sightings := r.history.soFar()
	c.operations += len(operations) + len(sightings)
	c.unknown += len(slices.DeleteFunc(operations, operation.known))
	c.containers, c.preempted, c.moves = c.containers+len(r.lives), c.preempted+r.preempted, c.moves+r.moves
	for _, name := range r.nemesis.dealt {
		c.faults[name]++
	}
	for checker, f := range r.findings {
		sum := c.findings[checker]
		c.findings[checker] = finding{sum.Checked + f.Checked, append(sum.Violations, f.Violations...)}
	}
}

func (c *chaosTotals) String() string {
	var (
		lines             strings.Builder
		dealt, violations int
	)
	for _, name := range slices.Sorted(maps.Keys(faults)) {
		dealt += c.faults[name]
		fmt.Fprintf(&lines, "\n%-42s %7d", name, c.faults[name])
	}
	for _, checker := range slices.Sorted(maps.Keys(c.findings)) {
		f := c.findings[checker]
		violations += len(f.Violations)
		fmt.Fprintf(&lines, "\n%-42s %7d checked, %d violations", checker, f.Checked, len(f.Violations))
	}
	return fmt.Sprintf("totals%s\n%d runs, %d operations (%d of unknown outcome), %d containers (%d preempted), %d moves of volumes, %d faults, %d violations; failed seeds: %v",
		&lines, c.runs, c.operations, c.unknown, c.containers, c.preempted, c.moves, dealt, violations, c.failed)
}
