// Package testutil has the few helpers that the tests of every package need.
package testutil

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
)

// Must ends the test at once if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// ErrorContains fails the test, and lets it go on, unless there is an error that says want.
func ErrorContains(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

// Seed returns MUSTER_TEST_SEED or a random seed, and logs it.
func Seed(t testing.TB) uint64 {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("MUSTER_TEST_SEED"), fmt.Sprint(rand.Uint32())), 10, 64)
	Must(t, err)
	t.Logf("MUSTER_TEST_SEED=%d", seed)
	return seed
}

// Listen opens a free TCP port on loopback, until the test ends.
func Listen(t testing.TB) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}
