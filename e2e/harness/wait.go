package harness

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/muster-cluster/muster/internal/testutil"
)

// WaitLimit is how long a test waits for anything. It allows for an overloaded machine.
const WaitLimit = 90 * time.Second

// Eventually returns once check returns nil, or fails the test with check's last error.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	EventuallyWithin(t, WaitLimit, what, check)
}

// EventuallyWithin is Eventually for what may rightly take longer than WaitLimit.
func EventuallyWithin(t testing.TB, limit time.Duration, what string, check func() error) {
	t.Helper()
	giveUp := time.Now().Add(limit)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(giveUp) {
			t.Fatalf("gave up waiting for %s: %v", what, err)
		}
		time.Sleep(pause)
	}
}

// These are shared with the unit tests.
var (
	Must     = testutil.Must
	TestSeed = testutil.Seed
)

// Equal is a check for Eventually or Must.
func Equal[T any](got, want T) error {
	if !reflect.DeepEqual(got, want) {
		return fmt.Errorf("got %+v, want %+v", got, want)
	}
	return nil
}

// Contains is a check for Eventually or Must.
func Contains(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%q is missing from:\n%s", part, text)
		}
	}
	return nil
}

func Pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
