package simulation

import (
	"flag"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
)

var histories = flag.Uint64("histories", 48, "how many histories TestHistories runs, with consecutive seeds")

const (
	// maxFailures is how many failures are listed. Only the first has its trace.
	maxFailures = 10
	// maxSearch bounds the seeds, from 0, in which a test looks for something.
	maxSearch = 1000
)

// flaw is a rule that the simulated nodes break, to show that the checks can fail.
type flaw int

const (
	none flaw = iota
	overcommits
	stopsHeld
	forgetsClaims
	skipsDelay
	dropsReports
	skipsPace
	reusesDevices
	// keepsFirstFormat has the cluster follow the rules from before exclusive mounts and provisional drains.
	keepsFirstFormat
)

func traced(seed uint64) string {
	var trace strings.Builder
	_, _ = history(seed, none, &trace) // the caller knows how it ends
	return trace.String()
}

func TestHistories(t *testing.T) {
	t.Parallel()
	first, err := strconv.ParseUint(os.Getenv("MUSTER_TEST_SEED"), 10, 64)
	if err != nil {
		first = rand.Uint64N(1 << 48)
	}
	t.Logf("MUSTER_TEST_SEED=%d", first)
	failures, total := 0, map[string]int{}
	for seed := first; seed < first+*histories && failures < maxFailures; seed++ {
		reached, err := history(seed, none, nil)
		for what := range reached {
			total[what]++
		}
		if err == nil {
			continue
		}
		if failures++; failures == 1 {
			t.Log("\n" + traced(seed))
		}
		t.Errorf("MUSTER_TEST_SEED=%d: %v", seed, err)
	}
	t.Logf("histories that came to each: %v", total)
}

func TestASeedGivesOneHistory(t *testing.T) {
	t.Parallel()
	for seed := range *histories/8 + 1 {
		first, again := strings.Split(traced(seed), "\n"), strings.Split(traced(seed), "\n")
		for i, line := range first {
			if i >= len(again) || line != again[i] {
				t.Fatalf("seed %d gives two histories, which part at line %d: %s", seed, i+1, line)
			}
		}
	}
}

// These once failed, and are too rare for a random run to meet. A change of the generator gives a seed another history.
func TestRareHistories(t *testing.T) {
	t.Parallel()
	for what, seed := range map[string]uint64{
		"a victim has more room than the share that it is taken for": 244391330563304,
		"a gang's user gets its turns only on nodes without GPUs":    118310163030800,
		"a pool shrinks under a fleet on every node":                 118310163036333,
		"it does so after a rollout":                                 118310163035051,
		"such a fleet moves to a queue with a smaller pool":          58597214891007,
	} {
		if _, err := history(seed, none, nil); err != nil {
			t.Errorf("%s: %v", what, err)
		}
	}
}
