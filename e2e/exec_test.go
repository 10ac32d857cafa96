package e2e

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"testing"
)

// guestStandIn copies its input, names its surroundings on stderr, and exits with 3.
var guestStandIn = declareStandIn("exec-echo", func([]string) error {
	if _, err := io.Copy(os.Stdout, os.Stdin); err != nil {
		return err
	}
	dir, _ := os.Getwd()
	fmt.Fprintln(os.Stderr, os.Getenv("GREETING"), os.Getenv("MUSTER_CONTAINER_ID"), dir == os.Getenv("HOME"))
	os.Exit(3)
	return nil
})

var pidStandIn = declareStandIn("exec-pid", func([]string) error {
	return standIns[string(idleStandIn)]([]string{strconv.Itoa(os.Getpid())})
})

func TestExecAndUsageWorkThroughAnyAgent(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 1, withoutWork)
	server, worker := servers[0], startClient(t, servers)
	server.muster("apply", writeWorkload(t, "fleet \"idle\" {\n command = %s\n env = { GREETING = \"hello\" }\n}", idleStandIn.hcl()))
	id := server.awaitReady("idle", 1)[0].ID
	exec := func(name string, argv ...string) []string { return append([]string{"exec", "-i", name, "--"}, argv...) }

	piped := server.command()
	piped.Stdin = strings.Repeat("more than a pipe holds\n", 20_000)
	r := piped.run(t, exec("idle", guestStandIn.argv()...)...)
	must(t, cmp.Or(equal(r.Stderr, "hello "+id+" true\n"), equal(r.Code, 3), equal(r.Stdout == piped.Stdin, true)))

	r = server.try(exec(id, "no-such-program")...)
	must(t, cmp.Or(equal(r.Code, 127), contains(r.Stderr, "no such program")))

	left := server.background(exec(id, pidStandIn.argv()...)...)
	eventually(t, "its pid", func() error { return contains(left.output(), "\n") })
	pid, err := strconv.Atoi(strings.TrimSpace(left.interrupt().Stdout))
	must(t, err)
	eventually(t, "the command to end with its caller", func() error { return equal(processRuns(pid), false) })

	must(t, contains(server.muster("usage", "idle"), id, worker.Name, "of 0.1", "of 256 MiB"))
	server.muster("stop", "idle")
	eventually(t, "a refusal", func() error { return contains(server.try(exec(id, "true")...).Stderr, "is not running") })
}
