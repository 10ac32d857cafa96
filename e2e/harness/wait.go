package harness

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"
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

// Must fails the test at once if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal is a check for eventually or must.
func Equal[T any](got, want T) error {
	if !reflect.DeepEqual(got, want) {
		return fmt.Errorf("got %+v, want %+v", got, want)
	}
	return nil
}

// Contains is a check for eventually or must.
func Contains(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%q is missing from:\n%s", part, text)
		}
	}
	return nil
}

// TestSeed returns MUSTER_TEST_SEED or a random seed, and logs it.
func TestSeed(t testing.TB) uint64 {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("MUSTER_TEST_SEED"), fmt.Sprint(rand.Uint32())), 10, 64)
	Must(t, err)
	t.Logf("MUSTER_TEST_SEED=%d", seed)
	return seed
}

func Pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
