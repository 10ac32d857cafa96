// Package harness runs the built binary as its users do, for the tests in the folders beside it.
//
// Every agent has a loopback address to itself, so tests may run in parallel.
package harness

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

var (
	// ModuleRoot is the repository's absolute path.
	ModuleRoot string
	// RunDir holds all the files of this run. Any user may pass through it.
	RunDir string
	// MusterBinary is the program under test.
	MusterBinary string
)

// Main is the TestMain of each package that uses the harness.
func Main(m *testing.M) {
	runStandIn()
	if runtime.GOOS != "linux" {
		fmt.Println("the whole-binary tests need Linux")
		return
	}
	if err := runTests(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) (err error) {
	if RunDir, err = os.MkdirTemp("", "muster-e2e-"); err != nil {
		return err
	}
	stopJanitor, err := startJanitor()
	if err != nil {
		return err
	}
	defer stopJanitor()
	if err := install(); err != nil {
		return err
	}
	// The tests mostly wait, so more can run at once than there are cores. -parallel still wins.
	if err := flag.Set("test.parallel", strconv.Itoa(max(4, runtime.GOMAXPROCS(0)))); err != nil {
		return err
	}
	m.Run()
	return nil
}

// install puts muster and the stand-ins where a container can run them under any uid.
func install() error {
	MusterBinary, StandInBinary = filepath.Join(RunDir, "muster"), filepath.Join(RunDir, "stand-in")
	if err := installMuster(); err != nil {
		return err
	}
	self, err := os.ReadFile("/proc/self/exe")
	if err == nil {
		err = os.WriteFile(StandInBinary, self, 0o700)
	}
	for _, path := range []string{RunDir, MusterBinary, StandInBinary} {
		if err == nil {
			err = os.Chmod(path, 0o755)
		}
	}
	return err
}

// BuiltTreeVariable names a copy of the repository that has muster built at its top, for a machine without Go.
const BuiltTreeVariable = "MUSTER_TEST_TREE"

func installMuster() error {
	if ModuleRoot = os.Getenv(BuiltTreeVariable); ModuleRoot != "" {
		return exec.Command("cp", filepath.Join(ModuleRoot, "muster"), MusterBinary).Run()
	}
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return fmt.Errorf("find the module: %w", err)
	}
	ModuleRoot = strings.TrimSpace(string(module))
	return build(MusterBinary, ModuleRoot, fmt.Sprintf("-race=%t", raceDetector()))
}

func raceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// startJanitor starts a process that clears up after this one, even if a panic,
// a timeout or Ctrl-C ends it. The janitor acts when its input closes.
func startJanitor() (stop func(), _ error) {
	janitor := exec.Command("/proc/self/exe", StandInArg, "janitor", RunDir)
	janitor.SysProcAttr = OwnProcessGroup()
	input, err := janitor.StdinPipe()
	if err != nil {
		return nil, err
	}
	return func() {
		input.Close()
		_ = janitor.Wait() // at worst, files stay behind
	}, janitor.Start()
}

var _ = DeclareStandIn("janitor", func(args []string) error {
	_, _ = io.Copy(io.Discard, os.Stdin) // any end of the input will do
	KillProcessesIn(args[0])
	removeCgroupsIn(args[0])
	unmountAllIn(args[0])
	return os.RemoveAll(args[0])
})

// dependOnSources keeps go test from reusing a result once muster has changed.
// It knows nothing of the build, but it notes each directory that a test lists.
var dependOnSources = sync.OnceValue(func() error {
	return filepath.WalkDir(ModuleRoot, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != ModuleRoot && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return err
	})
})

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
func ServeHTTPPort(handler http.HandlerFunc) error { return serverAtHTTPPort(handler).ListenAndServe() }

func serverAtHTTPPort(handler http.HandlerFunc) *http.Server {
	return &http.Server{Addr: net.JoinHostPort(os.Getenv("MUSTER_ADDRESS"), os.Getenv("MUSTER_PORT_HTTP")), Handler: handler}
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
