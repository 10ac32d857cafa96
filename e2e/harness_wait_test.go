package e2e

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
)

// waitLimit is how long a test waits for anything. It allows for an overloaded machine.
const waitLimit = 90 * time.Second

// eventually returns once check returns nil, or fails the test with check's last error.
func eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	giveUp := time.Now().Add(waitLimit)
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

// must fails the test at once if err is not nil.
func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// equal is a check for eventually or must.
func equal[T any](got, want T) error {
	if !reflect.DeepEqual(got, want) {
		return fmt.Errorf("got %+v, want %+v", got, want)
	}
	return nil
}

// contains is a check for eventually or must.
func contains(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%q is missing from:\n%s", part, text)
		}
	}
	return nil
}
