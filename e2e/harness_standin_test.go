package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"
)

// standInArg is the first argument that makes the test binary a container's program.
const standInArg = "stand-in"

var (
	standInBinary string
	standIns      = map[string]func(args []string) error{}
)

// standIn is a program for containers to run, so that tests need no other.
type standIn string

// declareStandIn registers a program. Call it to initialise a package variable.
func declareStandIn(name string, main func(args []string) error) standIn {
	if standIns[name] != nil {
		panic("two stand-ins are named " + name)
	}
	standIns[name] = main
	return standIn(name)
}

// argv returns the command that runs the program.
func (s standIn) argv(args ...string) []string {
	return append([]string{standInBinary, standInArg, string(s)}, args...)
}

// hcl returns argv as a workload file has it.
func (s standIn) hcl(args ...string) string {
	list, _ := json.Marshal(s.argv(args...)) // strings cannot fail
	return string(list)
}

// runStandIn does not return if this process was started as a stand-in.
func runStandIn() {
	if len(os.Args) < 3 || os.Args[1] != standInArg {
		return
	}
	if err := standIns[os.Args[2]](os.Args[3:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	syscall.Exit(0) // under the race detector, os.Exit(0) lingers for a second
}

// webStandIn answers every request at the port named http with its container's ID.
var webStandIn = declareStandIn("web", func([]string) error {
	return serveHTTPPort(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, os.Getenv("MUSTER_CONTAINER_ID")) })
})

// idleStandIn prints its arguments, one a line, and waits for a signal.
var idleStandIn = declareStandIn("idle", func(args []string) error {
	for _, arg := range args {
		fmt.Println(arg)
	}
	time.Sleep(time.Hour)
	return nil
})

// serveHTTPPort serves at the container's port named http.
func serveHTTPPort(handler http.HandlerFunc) error {
	return http.ListenAndServe(net.JoinHostPort(os.Getenv("MUSTER_ADDRESS"), os.Getenv("MUSTER_PORT_HTTP")), handler)
}
