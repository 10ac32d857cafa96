// Package e2e tests the built binary as its users run it.
//
// The harness is in the files named harness; each other file has one subject.
// Every agent has a loopback address to itself, so tests may run in parallel.
package e2e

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

// moduleRoot is the repository, as seen from the directory in which tests run.
const moduleRoot = ".."

var (
	// runDir holds all the files of this run. Any user may pass through it.
	runDir string
	// musterBinary is the program under test.
	musterBinary string
)

func TestMain(m *testing.M) {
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
	if runDir, err = os.MkdirTemp("", "muster-e2e-"); err != nil {
		return err
	}
	dismiss, err := hireJanitor()
	if err != nil {
		return err
	}
	defer dismiss()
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
	musterBinary, standInBinary = filepath.Join(runDir, "muster"), filepath.Join(runDir, "stand-in")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", fmt.Sprintf("-race=%t", raceDetector()), "-o", musterBinary, moduleRoot)
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build muster: %w\n%s", err, output)
	}
	self, err := os.ReadFile("/proc/self/exe")
	if err == nil {
		err = os.WriteFile(standInBinary, self, 0o700)
	}
	for _, path := range []string{runDir, musterBinary, standInBinary} {
		if err == nil {
			err = os.Chmod(path, 0o755)
		}
	}
	return err
}

func raceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// hireJanitor starts a process that clears up after this one, even if a panic,
// a timeout or Ctrl-C ends it. The janitor acts when its input closes.
func hireJanitor() (dismiss func(), _ error) {
	janitor := exec.Command("/proc/self/exe", standInArg, "janitor", runDir)
	janitor.SysProcAttr = ownProcessGroup()
	input, err := janitor.StdinPipe()
	if err != nil {
		return nil, err
	}
	return func() {
		input.Close()
		_ = janitor.Wait() // at worst, files stay behind
	}, janitor.Start()
}

var _ = declareStandIn("janitor", func(args []string) error {
	_, _ = io.Copy(io.Discard, os.Stdin) // any end of the input will do
	killProcessesIn(args[0])
	removeCgroupsIn(args[0])
	unmountAllIn(args[0])
	return os.RemoveAll(args[0])
})

// dependOnSources keeps go test from reusing a result once muster has changed.
// It knows nothing of the build, but it notes each directory that a test lists.
var dependOnSources = sync.OnceValue(func() error {
	return filepath.WalkDir(moduleRoot, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != moduleRoot && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return err
	})
})
