// Package config tests secrets, templates, containers' tokens, the rules for teams, and the audit trail.
package config

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestMain(m *testing.M) { Main(m) }

// serving is the command of a program that runs a script, and then until it is stopped.
func serving(script string) string {
	return fmt.Sprintf("command = [\"sh\", \"-c\", %q]\n", script+"; trap exit TERM; while :; do sleep 600 & wait; done")
}

func awaitOutput(t *testing.T, a *Agent, command string, parts ...string) {
	t.Helper()
	Eventually(t, command, func() error { return Contains(a.Try(strings.Fields(command)...).String(), parts...) })
}

// team has the rules with which to run fleets.
const team = `queue "default" { policy = "submit" }
	service_prefix "" { policy = "write" }
`

// filesWith lists the regular files beneath some paths that hold a text. It follows no link.
func filesWith(t *testing.T, text string, paths ...string) (found []string) {
	for _, top := range paths {
		Must(t, filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() && strings.Contains(ReadText(path), text) {
				found = append(found, path)
			}
			return nil // a running agent removes files
		}))
	}
	return found
}
