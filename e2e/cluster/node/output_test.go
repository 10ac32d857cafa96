package node

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/muster-cluster/muster/agent/node/keeper/keepertest"
	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

// logsOf returns both streams of `muster logs`, as a terminal would get them.
func logsOf(a *Agent, args ...string) string {
	shell := a.Command()
	shell.Binary, args = "sh", append([]string{"-c", `exec "$0" logs "$@" 2>&1`, MusterBinary}, args...)
	return shell.OK(a.T, args...)
}

func TestOutputIsWholeWhenAStreamIsReopened(t *testing.T) {
	t.Parallel()
	r := StartDev(t).Try("run", "--", "sh", "-c", "for i in 1 2 3; do echo $i > /dev/stderr; done; echo a; echo b > /dev/stdout; echo c")
	Must(t, Equal([]string{r.Stdout, r.Stderr}, []string{"a\nb\nc\n", "1\n2\n3\n"}))
}

func TestOutputIsInOrderAndTimed(t *testing.T) {
	t.Parallel()
	dev, steps := StartDev(t), OpenDir(t, Sandbox(t), "steps")
	dev.Muster("apply", "-detach", WriteWorkload(t, `fleet "talk" {
		command = ["sh", "-c", "for i in 1 2 3 4; do until [ -e %s/$i ]; do sleep 0.02; done; echo $i >&$((i %% 2 + 1)); done; exec sleep 600"]
	}`, steps))
	var third time.Time
	for _, step := range []string{"1", "2", "3", "4"} {
		if step == "3" {
			third = time.Now()
		}
		Must(t, os.WriteFile(filepath.Join(steps, step), nil, 0o644))
		Eventually(t, "line "+step, func() error { return Contains(logsOf(dev, "talk"), step) })
	}
	Must(t, Equal(logsOf(dev, "talk"), "1\n2\n3\n4\n"))
	Must(t, Equal(dev.Muster("logs", "talk"), "2\n4\n"))
	Must(t, Equal(logsOf(dev, "-tail", "3", "talk"), "2\n3\n4\n"))
	Must(t, Equal(logsOf(dev, "-tail", "0", "talk"), ""))
	Must(t, Equal(logsOf(dev, "-since", third.Format(time.RFC3339Nano), "talk"), "3\n4\n"))
	Must(t, Equal(logsOf(dev, "-since", "1h", "talk"), "1\n2\n3\n4\n"))
	stamp, line, _ := strings.Cut(logsOf(dev, "-timestamps", "-tail", "1", "talk"), " ")
	at, err := time.Parse(time.RFC3339, stamp)
	if err != nil || line != "4\n" || at.Before(third.Truncate(time.Millisecond)) || at.After(time.Now()) {
		t.Errorf("the last line is %q at %s, %v", line, stamp, err)
	}
	Must(t, Contains(dev.Refuses("logs", "-since", "yesterday", "talk"), "such as 10m"))
}

func TestLogsShowTheCurrentContainersOrTheLatestRun(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	for _, version := range []string{"first", "second", "third"} {
		dev.Muster("apply", WriteWorkload(t, `
			job "once" { command = ["echo", %q] }
			fleet "ever" {
				command = ["sh", "-c", "echo %[1]s; exec sleep 600"]
				%s
			}`, version, Updating(`strategy = "recreate"`)))
		Eventually(t, "the fleet's output", func() error { return Equal(logsOf(dev, "ever"), version+"\n") })
	}
	dev.Muster("stop", "ever")
	for _, name := range []string{"once", "ever"} {
		Must(t, Equal(logsOf(dev, name), "third\n"))
		Must(t, Equal(logsOf(dev, "-f", name), "third\n"))
		Must(t, Equal(logsOf(dev, "-previous", name), "second\n"))
		Must(t, Equal(regexp.MustCompile(`.* \| `).ReplaceAllString(logsOf(dev, "-all", name), ""), "first\nsecond\nthird\n"))
	}
}

func TestAFloodOfOutputStaysWithinItsLimit(t *testing.T) {
	t.Parallel()
	a := StartServers(t, 1, WithFlags("-work"))[0]
	a.Muster("apply", WriteWorkload(t, `job "flood" {
		command   = ["sh", "-c", "yes | head -c 20000000; echo last"]
		log_limit = "1MiB"
	}`))
	var used int64
	Must(t, filepath.WalkDir(filepath.Join(a.DataDir, "work", "containers"), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && strings.HasPrefix(entry.Name(), "log-") {
			info, _ := entry.Info()
			used += info.Size()
		}
		return err
	}))
	if used > 1<<20 || used < 1<<19 {
		t.Errorf("the log takes %d bytes under a limit of 1 MiB", used)
	}
	Must(t, Contains(a.Try("logs", "flood").Stderr, "was dropped to stay within log_limit"))
	Must(t, Equal(logsOf(a, "-tail", "2", "flood"), "y\nlast\n"))
}

func TestOutputOutlastsTheKeeperAndTheAgent(t *testing.T) {
	t.Parallel()
	a, steps := StartServers(t, 1, WithFlags("-work"))[0], OpenDir(t, Sandbox(t), "steps")
	Must(t, os.Chmod(steps, 0o777))
	a.Muster("apply", "-detach", WriteWorkload(t, `fleet "match" {
		command = ["sh", "-c", "echo before; until [ -e %s/go ]; do sleep 0.02; done; seq 9000; touch %[1]s/done; exec sleep 600"]
	}`, steps))
	c := a.AwaitReady("match", 1)[0]
	a.Claim("match", api.ClaimRequest{})
	a.Pause()
	keepertest.Kill(t, keepertest.PID(a.DataDir+"/work"))
	Must(t, os.WriteFile(filepath.Join(steps, "go"), nil, 0o644))
	Eventually(t, "the container to write with nobody reading", func() error {
		return Equal(ProcessRuns(c.Process.PID) && fileExists(filepath.Join(steps, "done")), true)
	})
	a.Resume()
	want := []byte("before\n")
	for i := range 9000 {
		want = fmt.Appendln(want, i+1)
	}
	Eventually(t, "all its output", func() error { return Equal(logsOf(a, c.ID) == string(want), true) })
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
