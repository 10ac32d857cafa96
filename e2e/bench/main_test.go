//go:build root || soak

package main

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && (os.Args[1] == hostCommand || os.Args[1] == echoCommand || os.Args[1] == nullCommand) {
		main()
		return
	}
	m.Run()
}

// tryTrials runs either those of images and the mesh, which need root, or all the others. The figures of so small a run mean nothing, so none is looked at.
func tryTrials(t *testing.T, images bool) {
	var chosen []string
	for _, trial := range trials {
		if regexp.MustCompile("^(images|mesh)/").MatchString(trial.name) == images {
			chosen = append(chosen, regexp.QuoteMeta(trial.name))
		}
	}
	var out strings.Builder
	err := run(t.Context(), []string{"-only", strings.Join(chosen, "|"), "-shrink", "100", "-samples", "1"}, &out)
	if t.Log(out.String()); err != nil {
		t.Fatal(err)
	}
	for _, c := range comparisons {
		ofImages := slices.Contains([]figure{firstReplyTime, imageMemory, meshThroughput, meshLatency, meshConnect}, c.ours.figure)
		if ofImages == images && !strings.Contains(out.String(), "| "+c.ours.name+" | "+c.ours.subject+": ") {
			t.Errorf("the report lacks %q for %s", c.ours.name, c.ours.subject)
		}
	}
}
