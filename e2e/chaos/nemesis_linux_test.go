//go:build root

package chaos

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/rpc"
)

const (
	faultEvery = 2200 * time.Millisecond
	nemesisLag = 100 * time.Millisecond
)

// faultLengths lets most faults overlap the next. The longest outlasts a node's silence and lost_after.
var faultLengths = []time.Duration{700 * time.Millisecond, 1500 * time.Millisecond, 3 * time.Second, 4 * time.Second, 9 * time.Second}

// nemesis deals faults from the test's own goroutine. The seed fixes their order and lengths, but not how they race with the traffic.
type nemesis struct {
	*testbed
	random  *rand.Rand
	history *history
	dealt   []string
	// released is the binary of the last release, if a machine begins with that.
	released string
	errands  errgroup.Group
}

// duringAnUpgrade matches the faults that the last release's servers are put through, as they are upgraded.
const duringAnUpgrade = `^(SIGKILL (the leader|a follower|all servers)|partition: (leader|no majority)|packet loss|delay)`

// upgradeServers deals an upgrade to each server that needs one, in among two other faults.
func (n *nemesis) upgradeServers() {
	if count := len(n.outdated(n.servers())); count > 0 {
		deck := n.shuffled(append(n.deck(duringAnUpgrade)[:2], slices.Repeat([]string{upgradeAServer}, count)...))
		n.deal(deck, len(deck))
	}
}

// run deals so many different faults, of those that MUSTER_CHAOS_FAULTS matches.
func (n *nemesis) run(count int) { n.deal(n.deck(os.Getenv("MUSTER_CHAOS_FAULTS")), count) }

func (n *nemesis) deck(pattern string) []string {
	wanted, err := regexp.Compile(pattern)
	Must(n.t, err)
	return n.shuffled(slices.DeleteFunc(slices.Sorted(maps.Keys(faults)), func(name string) bool { return !wanted.MatchString(name) }))
}

func (n *nemesis) shuffled(deck []string) []string {
	n.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	return deck
}

// deal takes so many faults from the deck, and returns when all have healed.
func (n *nemesis) deal(deck []string, count int) {
	type open struct {
		*blow
		name  string
		until time.Time
	}
	var (
		lengths []time.Duration
		wounds  []open
	)
	for range count {
		lengths = append(lengths, Pick(n.random, faultLengths...))
	}
	// If no fault that is left has had a victim for so long, there is none to be had.
	more := func(next time.Time) bool {
		return len(lengths) > 0 && len(deck) > 0 && time.Since(next) < WaitLimit
	}
	for next := time.Now(); more(next) || len(wounds) > 0; time.Sleep(nemesisLag) {
		n.supervise()
		wounds = slices.DeleteFunc(wounds, func(w open) bool {
			over := time.Now().After(w.until)
			if over {
				n.note("end", w.name, w.victims)
				w.heal()
			}
			return over
		})
		for i := 0; len(lengths) > 0 && time.Now().After(next) && i < len(deck); i++ {
			if b := faults[deck[i]](n); b != nil {
				n.note("begin", deck[i], b.victims)
				wounds = append(wounds, open{b, deck[i], time.Now().Add(lengths[0])})
				n.dealt, next = append(n.dealt, deck[i]), time.Now().Add(faultEvery)
				deck, lengths = slices.Delete(deck, i, i+1), lengths[1:]
			}
		}
	}
	Must(n.t, n.errands.Wait())
}

// insist repeats a step in the background until it succeeds.
func (n *nemesis) insist(what string, step func(context.Context) error) {
	n.errands.Go(func() (err error) {
		ctx, cancel := context.WithTimeout(n.t.Context(), WaitLimit)
		defer cancel()
		for {
			failure := step(ctx)
			if failure == nil {
				return nil
			}
			if !rpc.Sleep(ctx, 3*nemesisLag) {
				return fmt.Errorf("gave up waiting for %s: %w", what, cmp.Or(err, failure))
			}
			err = failure
		}
	})
}

// note gives both clocks, since agents log by one and the history goes by the other.
func (n *nemesis) note(event, fault string, victims []*machine) {
	var names []string
	for _, m := range victims {
		names = append(names, m.Name)
	}
	log, err := os.OpenFile(filepath.Join(Sandbox(n.t), "faults.log"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	Must(n.t, err)
	defer log.Close()
	fmt.Fprintf(log, "%s %s %-5s %s (%s)\n", time.Now().Format("15:04:05.000"), monotonic(), event, fault, strings.Join(names, " "))
}
