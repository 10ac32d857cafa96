// Package harness runs the built binary as its users do, for the tests in the folders beside it.
//
// Every agent has a loopback address to itself, so tests may run in parallel.
package harness

import (
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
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
