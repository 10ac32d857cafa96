package node

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// guestStandIn copies its input, names its surroundings on stderr, and exits with 3.
var guestStandIn = DeclareStandIn("exec-echo", func([]string) error {
	if _, err := io.Copy(os.Stdout, os.Stdin); err != nil {
		return err
	}
	dir, _ := os.Getwd()
	fmt.Fprintln(os.Stderr, os.Getenv("GREETING"), os.Getenv("MUSTER_CONTAINER_ID"), dir == os.Getenv("HOME"))
	os.Exit(3)
	return nil
})

var pidStandIn = DeclareStandIn("exec-pid", func([]string) error {
	return StandIns[string(IdleStandIn)]([]string{strconv.Itoa(os.Getpid())})
})

func TestExecAndUsageWorkThroughAnyAgent(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 1, WithoutWork)
	server, worker := servers[0], StartClient(t, servers, WithPrefix("sh", "-c", `exec "$@" 7</`, "sh"))
	server.Muster("apply", WriteWorkload(t, "fleet \"idle\" {\n command = %s\n env = { GREETING = \"hello\" }\n}", IdleStandIn.HCL()))
	id := server.AwaitReady("idle", 1)[0].ID
	exec := func(name string, argv ...string) []string { return append([]string{"exec", "-i", name, "--"}, argv...) }

	piped := server.Command()
	piped.Stdin = strings.Repeat("more than a pipe holds\n", 20_000)
	r := piped.Run(t, exec("idle", guestStandIn.Argv()...)...)
	Must(t, cmp.Or(Equal(r.Stderr, "hello "+id+" true\n"), Equal(r.Code, 3), Equal(r.Stdout == piped.Stdin, true)))

	r = server.Try(exec(id, "no-such-program")...)
	Must(t, cmp.Or(Equal(r.Code, 127), Contains(r.Stderr, "no such program")))

	Must(t, Equal(server.Muster(exec(id, "sh", "-c", "[ -e /proc/$$/fd/7 ] || echo hidden")...), "hidden\n"))

	left := server.Background(exec(id, pidStandIn.Argv()...)...)
	Eventually(t, "its pid", func() error { return Contains(left.Output(), "\n") })
	pid, err := strconv.Atoi(strings.TrimSpace(left.Interrupt().Stdout))
	Must(t, err)
	Eventually(t, "the command to end with its caller", func() error { return Equal(ProcessRuns(pid), false) })

	Must(t, Contains(server.Muster("usage", "idle"), id, worker.Name, "of 0.1", "of 256 MiB"))
	server.Muster("stop", "idle")
	Eventually(t, "a refusal", func() error { return Contains(server.Try(exec(id, "true")...).Stderr, "is not running") })
}
