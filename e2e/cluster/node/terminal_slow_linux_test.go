//go:build slow

package node

import (
	"strings"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestUsersTextDoesNotSteerTheTerminal(t *testing.T) {
	t.Parallel()
	const text = "<\x1b[2J\u009b\r>"
	a := StartDev(t)
	a.Muster("kv", "put", "key"+text, text)
	a.Muster("services", "register", "-name=db", "-tag="+text)
	a.Muster("maint", "-enable", "-service=db", "-reason="+text)
	a.Refuses("apply", WriteWorkload(t, `job "noisy" {
  command = ["sh", "-c", "printf '<\\033[2J>\\n'; exit 1"]
  labels  = { team = "<\u202e[2J>" }
}`))
	Eventually(t, "the service", func() error { return Contains(a.Muster("catalog", "services"), "db") })
	for _, args := range [][]string{
		{"kv", "get", "key" + text}, {"kv", "get", "-keys"}, {"kv", "get", "-recurse", "-detailed"}, {"kv", "put", "key" + text, text}, {"kv", "export"},
		{"services", "list"}, {"services", "list", "-json"}, {"catalog", "services", "-tags"}, {"maint"},
		{"status", "noisy"}, {"why", "noisy"}, {"logs", "noisy"}, {"apply", text},
	} {
		screen := strings.ReplaceAll(onTerminal(a, t, "NO_COLOR=1", args...), "\r\n", "\n")
		if strings.ContainsAny(screen, "\x1b\u009b\u202e\r") || !strings.Contains(screen, "[2J") {
			t.Errorf("%q shows %q", args, screen)
		}
	}
	Must(t, Equal(a.Muster("kv", "get", "key"+text), text+"\n"))
	Must(t, Equal(a.Muster("logs", "noisy"), "<\x1b[2J>\n"))
}
