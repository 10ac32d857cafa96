package work

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestRunGivesTheOutputAndTheExitStatus(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, WithEnv("AGENT_SECRET=swordfish"))
	Must(t, Equal(dev.Try("run", "--", "sh", "-c", "echo hello; exit 7"), Result{Stdout: "hello\n", Code: 7}))

	const script = `echo "$COLOUR $MUSTER_INDEX $MUSTER_NODE [$AGENT_SECRET]"; echo aside >&2`
	Must(t, Equal(dev.Try("run", "-env", "COLOUR=red", "--", "sh", "-c", script), Result{Stdout: "red 0 " + dev.Name + " []\n", Stderr: "aside\n"}))

	missing := dev.Try("run", "--", "no-such-program")
	Must(t, cmp.Or(Equal(missing.Code, 127), Contains(missing.Stderr, "no-such-program", "PATH")))
}

func endlessInput(t *testing.T) []string {
	return []string{"sh", "-c", `mkfifo "$0/fifo"; exec <>"$0/fifo"; echo first >&0; exec "$@"`, OpenDir(t, Sandbox(t), "input")}
}

func TestRunFailsIfItsInputIsCutOff(t *testing.T) {
	t.Parallel()
	a := StartServers(t, 1, WithFlags("-work"))[0]
	piped := a.Command()
	piped.Prefix = endlessInput(t)
	committed := OpenDir(t, Sandbox(t), "out") + "/committed"
	Must(t, os.Chmod(filepath.Dir(committed), 0o777))
	run := piped.Start(t, "run", "-i", "--", "sh", "-c", `echo $$; cat && : >"$0"`, committed)
	run.AwaitOutput("first")
	var pid int
	_, err := fmt.Sscan(run.Output(), &pid)
	Must(t, err)
	a.Kill()
	Eventually(t, "the program to be killed", func() error { return Equal(ProcessRuns(pid), false) })
	a.Start()
	result := run.Wait()
	Must(t, cmp.Or(Equal(result.Code, 125), Contains(result.Stderr, "may not have got all its input")))
	if _, err := os.Stat(committed); err == nil {
		t.Error("the program took its input for complete")
	}
}

func TestRunLeavesAScriptItsOwnInput(t *testing.T) {
	t.Parallel()
	scripted, list := StartDev(t).Command(), WriteFile(t, "list", "a\nb\n")
	for _, script := range []string{
		`while read -r word; do "$@" "$word"; done <"$0"`,
		`cat "$0" | while read -r word; do "$@" "$word"; done`,
		`printf '"$@" a\n"$@" b\n' | bash -s -- "$@"`,
	} {
		scripted.Prefix = []string{"sh", "-c", script, list}
		Must(t, Equal(scripted.Run(t, "run", "--", "echo"), Result{Stdout: "a\nb\n"}))
	}
}

var chattyStandIn = DeclareStandIn("chatty", func([]string) error {
	for range time.Tick(10 * time.Millisecond) {
		fmt.Println("again")
	}
	return nil
})

func TestRunEndsItsContainerWhenNobodyReads(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	piped := dev.Command()
	piped.Prefix = []string{"sh", "-c", `"$@" | read line`, "sh"}
	Must(t, Equal(piped.Run(t, append([]string{"run", "--"}, chattyStandIn.Argv()...)...), Result{}))
	Eventually(t, "the job to go", func() error { return Contains(dev.Muster("status"), "no fleets or jobs") })
}

func TestRunSaysWhyNoNodeFits(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	run := dev.Background("run", "-memory", "64GiB", "--", "true")
	run.AwaitLog("64 GiB", "8 GiB")
	run.Interrupt()

	Must(t, Contains(dev.Refuses("run", "-memory", "64GiB", "-timeout", "100ms", "--", "true"), "-timeout 100ms"))
	Eventually(t, "the jobs to go", func() error { return Contains(dev.Muster("status"), "no fleets or jobs") })
}

// callingStandIn fetches a URL.
var callingStandIn = DeclareStandIn("calling", func(args []string) error {
	return Fetch(context.Background(), http.MethodGet, args[0], "", nil).Err
})

// turnstile counts its callers, and holds them until it is opened.
type turnstile struct {
	open chan struct{}

	mu           sync.Mutex
	indexes      []int
	inside, most int
}

func (s *turnstile) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	index, _ := strconv.Atoi(r.URL.Path[1:])
	s.mu.Lock()
	s.indexes, s.inside = append(s.indexes, index), s.inside+1
	s.most = max(s.most, s.inside)
	s.mu.Unlock()
	select {
	case <-s.open:
	case <-r.Context().Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inside--
}

func (s *turnstile) seen() (indexes []int, most int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(slices.Values(s.indexes)), s.most
}

func TestApplyFailsWithItsJob(t *testing.T) {
	t.Parallel()
	file := WriteWorkload(t, `job "bake" { command = %s }`, crashingStandIn.HCL())
	Must(t, Contains(StartDev(t).Refuses("apply", file), "job bake", "muster logs bake"))
}
