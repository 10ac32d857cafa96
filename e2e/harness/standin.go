package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"
)

// StandInArg is the first argument that makes the test binary a container's program.
const StandInArg = "stand-in"

var (
	StandInBinary string
	StandIns      = map[string]func(args []string) error{}
)

// StandIn is a program for containers to run, so that tests need no other.
type StandIn string

// DeclareStandIn registers a program. Call it to initialise a package variable.
func DeclareStandIn(name string, main func(args []string) error) StandIn {
	if StandIns[name] != nil {
		panic("two stand-ins are named " + name)
	}
	StandIns[name] = main
	return StandIn(name)
}

// Argv returns the command that runs the program.
func (s StandIn) Argv(args ...string) []string {
	return append([]string{StandInBinary, StandInArg, string(s)}, args...)
}

// HCL returns argv as a workload file has it.
func (s StandIn) HCL(args ...string) string {
	list, _ := json.Marshal(s.Argv(args...)) // strings cannot fail
	return string(list)
}

// runStandIn does not return if this process was started as a stand-in.
func runStandIn() {
	if len(os.Args) < 3 || os.Args[1] != StandInArg {
		return
	}
	if err := StandIns[os.Args[2]](os.Args[3:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	syscall.Exit(0) // under the race detector, os.Exit(0) lingers for a second
}

// WebStandIn answers every request at the port named http with its container's ID.
var WebStandIn = DeclareStandIn("web", func([]string) error {
	return ServeHTTPPort(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, os.Getenv("MUSTER_CONTAINER_ID")) })
})

// IdleStandIn prints its arguments, one a line, and waits for a signal.
var IdleStandIn = DeclareStandIn("idle", func(args []string) error {
	for _, arg := range args {
		fmt.Println(arg)
	}
	time.Sleep(time.Hour)
	return nil
})

// ServeHTTPPort serves at the container's port named http.
func ServeHTTPPort(handler http.HandlerFunc) error {
	return http.ListenAndServe(net.JoinHostPort(os.Getenv("MUSTER_ADDRESS"), os.Getenv("MUSTER_PORT_HTTP")), handler)
}

// FlakyStandIn fails if its index is its argument.
var FlakyStandIn = DeclareStandIn("flaky", func(args []string) error {
	if fmt.Println("index", os.Getenv("MUSTER_INDEX"), "starts"); args[0] == os.Getenv("MUSTER_INDEX") {
		return errors.New("the oven is cold")
	}
	return nil
})

var EchoStandIn = DeclareStandIn("print-args", func(args []string) error {
	fmt.Println("out", args)
	fmt.Fprintln(os.Stderr, "err", args)
	return nil
})
