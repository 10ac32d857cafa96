package e2e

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
)

// logsOf returns both streams of `muster logs`, as a terminal would get them.
func (a *agent) logsOf(args ...string) string {
	shell := a.command()
	shell.Binary, args = "sh", append([]string{"-c", `exec "$0" logs "$@" 2>&1`, musterBinary}, args...)
	return shell.ok(a.t, args...)
}

func TestOutputIsWholeWhenAStreamIsReopened(t *testing.T) {
	t.Parallel()
	r := startDev(t).try("run", "--", "sh", "-c", "for i in 1 2 3; do echo $i > /dev/stderr; done; echo a; echo b > /dev/stdout; echo c")
	must(t, equal([]string{r.Stdout, r.Stderr}, []string{"a\nb\nc\n", "1\n2\n3\n"}))
}

func TestOutputIsInOrderAndTimed(t *testing.T) {
	t.Parallel()
	dev, steps := startDev(t), openDir(t, sandbox(t), "steps")
	dev.muster("apply", "-detach", writeWorkload(t, `fleet "talk" {
		command = ["sh", "-c", "for i in 1 2 3 4; do until [ -e %s/$i ]; do sleep 0.02; done; echo $i >&$((i %% 2 + 1)); done; exec sleep 600"]
	}`, steps))
	var third time.Time
	for _, step := range []string{"1", "2", "3", "4"} {
		if step == "3" {
			third = time.Now()
		}
		must(t, os.WriteFile(filepath.Join(steps, step), nil, 0o644))
		eventually(t, "line "+step, func() error { return contains(dev.logsOf("talk"), step) })
	}
	must(t, equal(dev.logsOf("talk"), "1\n2\n3\n4\n"))
	must(t, equal(dev.muster("logs", "talk"), "2\n4\n"))
	must(t, equal(dev.logsOf("-tail", "3", "talk"), "2\n3\n4\n"))
	must(t, equal(dev.logsOf("-tail", "0", "talk"), ""))
	must(t, equal(dev.logsOf("-since", third.Format(time.RFC3339Nano), "talk"), "3\n4\n"))
	must(t, equal(dev.logsOf("-since", "1h", "talk"), "1\n2\n3\n4\n"))
	stamp, line, _ := strings.Cut(dev.logsOf("-timestamps", "-tail", "1", "talk"), " ")
	at, err := time.Parse(time.RFC3339, stamp)
	if err != nil || line != "4\n" || at.Before(third.Truncate(time.Millisecond)) || at.After(time.Now()) {
		t.Errorf("the last line is %q at %s, %v", line, stamp, err)
	}
	must(t, contains(dev.refuses("logs", "-since", "yesterday", "talk"), "such as 10m"))
}

func TestLogsShowTheCurrentContainersOrTheLatestRun(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	for _, version := range []string{"first", "second", "third"} {
		dev.muster("apply", writeWorkload(t, `
			job "once" { command = ["echo", %q] }
			fleet "ever" {
				command = ["sh", "-c", "echo %[1]s; exec sleep 600"]
				%s
			}`, version, updating(`strategy = "recreate"`)))
		eventually(t, "the fleet's output", func() error { return equal(dev.logsOf("ever"), version+"\n") })
	}
	dev.muster("stop", "ever")
	for _, name := range []string{"once", "ever"} {
		must(t, equal(dev.logsOf(name), "third\n"))
		must(t, equal(dev.logsOf("-f", name), "third\n"))
		must(t, equal(dev.logsOf("-previous", name), "second\n"))
		must(t, equal(regexp.MustCompile(`.* \| `).ReplaceAllString(dev.logsOf("-all", name), ""), "first\nsecond\nthird\n"))
	}
}

func TestAFloodOfOutputStaysWithinItsLimit(t *testing.T) {
	t.Parallel()
	a := startServers(t, 1, withFlags("-work"))[0]
	a.muster("apply", writeWorkload(t, `job "flood" {
		command   = ["sh", "-c", "yes | head -c 20000000; echo last"]
		log_limit = "1MiB"
	}`))
	var used int64
	must(t, filepath.WalkDir(filepath.Join(a.DataDir, "work", "containers"), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && strings.HasPrefix(entry.Name(), "log-") {
			info, _ := entry.Info()
			used += info.Size()
		}
		return err
	}))
	if used > 1<<20 || used < 1<<19 {
		t.Errorf("the log takes %d bytes under a limit of 1 MiB", used)
	}
	must(t, contains(a.try("logs", "flood").Stderr, "was dropped to stay within log_limit"))
	must(t, equal(a.logsOf("-tail", "2", "flood"), "y\nlast\n"))
}

func TestOutputOutlastsTheKeeperAndTheAgent(t *testing.T) {
	t.Parallel()
	a, steps := startServers(t, 1, withFlags("-work"))[0], openDir(t, sandbox(t), "steps")
	must(t, os.Chmod(steps, 0o777))
	a.muster("apply", "-detach", writeWorkload(t, `fleet "match" {
		command = ["sh", "-c", "echo before; until [ -e %s/go ]; do sleep 0.02; done; seq 9000; touch %[1]s/done; exec sleep 600"]
	}`, steps))
	c := a.awaitReady("match", 1)[0]
	a.claim("match", api.ClaimRequest{})
	a.pause()
	keepertest.Kill(t, keepertest.PID(a.DataDir+"/work"))
	must(t, os.WriteFile(filepath.Join(steps, "go"), nil, 0o644))
	eventually(t, "the container to write with nobody reading", func() error {
		return equal(processRuns(c.Process.PID) && fileExists(filepath.Join(steps, "done")), true)
	})
	a.resume()
	want := "before\n"
	for i := range 9000 {
		want += fmt.Sprintln(i + 1)
	}
	eventually(t, "all its output", func() error { return equal(a.logsOf(c.ID) == want, true) })
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
