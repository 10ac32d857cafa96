//go:build interop

package browser

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// echoFileStandIn prints a line, and then a file once that exists.
var echoFileStandIn = DeclareStandIn("echo-file", func(args []string) error {
	fmt.Println("waiting for the file")
	for ; ReadText(args[0]) == ""; time.Sleep(20 * time.Millisecond) { //nolint:revive // it only waits
	}
	fmt.Fprintln(os.Stderr, ReadText(args[0]))
	time.Sleep(time.Hour)
	return nil
})

func TestBrowserFollowsLogsAndSaysWhy(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	later := OpenDir(t, Sandbox(t), "later") + "/text"
	dev.Muster("apply", WriteWorkload(t, `fleet "talker" { command = %s }`, echoFileStandIn.HCL(later)))
	b := openUI(dev, t, "containers/"+dev.AwaitReady("talker", 1)[0].ID)
	b.sees("[role=log]", "waiting for the file")
	Must(t, os.WriteFile(later, []byte("\x1b[31mit has\x1b[0m come"), 0o644))
	b.sees("[role=log] .stderr", "it has come")
	b.counts("[role=log] > div", 2)

	dev.Muster("apply", "-detach", WriteWorkload(t, "fleet \"big\" {\ncpu = 64\ncommand = %s\n}", IdleStandIn.HCL()))
	b.click("aside a", "Overview")
	b.click("[aria-label='Needs attention'] .name", "big")
	b.sees("[aria-label=Why]", "too little cpu")
}

// dyingStandIn prints three lines that sort by when they were written, and fails.
var dyingStandIn = DeclareStandIn("dying", func([]string) error {
	for i := range 3 {
		fmt.Println(time.Now().UnixMilli(), "line", i)
	}
	os.Exit(1)
	return nil
})

// showsRuns waits for the lines of so many containers of dyingStandIn. At no time may one be there twice, or out of order.
func (b *tab) showsRuns(runs int) {
	b.t.Helper()
	Eventually(b.t, fmt.Sprint("the lines of ", runs, " runs"), func() error {
		text, err := b.textOf("[role=log] > div:has(time) > span")
		lines := strings.Split(text, "\n")
		Must(b.t, Equal(lines, slices.Compact(slices.Sorted(slices.Values(lines)))))
		return cmp.Or(err, Equal(min(len(lines), 3*runs), 3*runs))
	})
}

func TestBrowserShowsEachLineOnceAndFindsFailures(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	b := openUI(dev, t, "work/crash?tab=logs")
	b.sees("main", "There is no such fleet or job")
	dev.Muster("apply", "-detach", WriteWorkload(t, `fleet "crash" { command = %s }`, dyingStandIn.HCL()))
	b.showsRuns(3)
	dev.Muster("delete", "crash")
	b.sees("main", "There is no such fleet or job")

	dev.Muster("apply", "-detach", WriteWorkload(t, "job \"once\" {\nretries = 0\ncommand = %s\n}", dyingStandIn.HCL()))
	b.visit("work/once?tab=logs")
	for runs := 1; runs < 3; runs++ {
		b.showsRuns(runs)
		dev.Muster("restart", "once")
	}
	b.showsRuns(3)

	// The first index fails, and more succeed after it than the tab merges.
	dev.Muster("apply", "-detach", WriteWorkload(t, "job \"bake\" {\ncount = 12\nparallelism = 3\nretries = 0\ncommand = %s\n}", FlakyStandIn.HCL("0")))
	b.visit("work/bake?tab=results")
	b.sees(".progress", "11 of 12 succeeded", "1 failed")
	b.click("td a", "Read the failure")
	b.sees("[role=log]", "index 0 starts", "the oven is cold")
	b.visit("work/bake")
	b.click(".groups a", "failed 1")
	b.counts("tbody tr", 1)
	b.click(".tabs a", "Logs")
	b.click(".groups a", "failed 1")
	b.sees("[role=log]", "the oven is cold")
	b.counts("[role=log] > div", 2)
}
