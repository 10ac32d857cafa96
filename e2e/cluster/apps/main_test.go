// Package apps tests what a whole application needs: volumes, tasks, order, checks, and the commands for debugging.
package apps

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestMain(m *testing.M) { Main(m) }

// shell is the setting of a program or a task that runs a script.
func shell(script string) string { return fmt.Sprintf("command = [\"sh\", \"-c\", %q]\n", script) }

// idle ends a script that is to run until it is stopped.
const idle = "; trap exit TERM; sleep 600 & wait"

func awaitOutput(t *testing.T, a *Agent, args []string, parts ...string) {
	t.Helper()
	Eventually(t, strings.Join(args, " "), func() error { return Contains(a.Try(args...).String(), parts...) })
}

func awaitWhy(t *testing.T, a *Agent, name string, parts ...string) {
	t.Helper()
	awaitOutput(t, a, []string{"why", name}, parts...)
}
