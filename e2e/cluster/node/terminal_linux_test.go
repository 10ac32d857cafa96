package node

import (
	"cmp"
	"strings"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// onTerminal returns what a command shows on a terminal.
func onTerminal(a *Agent, t *testing.T, env string, args ...string) string {
	t.Helper()
	term := OpenTerminal(t, []string{env, "MUSTER_HTTP_ADDR=" + a.HTTPAddr()}, append([]string{MusterBinary}, args...)...)
	<-term.Closed
	return term.Screen()
}

func TestColourIsOnlyForTerminals(t *testing.T) {
	t.Parallel()
	a := StartDev(t, WithoutWork)
	Must(t, Contains(onTerminal(a, t, "NO_COLOR=", "members"), "\x1b[32malive\x1b[0m"))
	for _, output := range []string{a.Muster("members"), onTerminal(a, t, "NO_COLOR=1", "members"), onTerminal(a, t, "TERM=dumb", "members")} {
		Must(t, cmp.Or(Contains(output, "alive"), Equal(strings.Contains(output, "\x1b"), false)))
	}
}
