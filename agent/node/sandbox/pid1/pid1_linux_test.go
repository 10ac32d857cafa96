//go:build amd64 || arm64

package pid1

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// start returns the init once its program has started or failed to, and what it reported.
func start(t *testing.T, paths []string, argv ...string) (*exec.Cmd, *bufio.Reader, string) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "init")
	if err := os.WriteFile(file, Executable(paths), 0o755); err != nil {
		t.Fatal(err)
	}
	report, theirs, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer report.Close()
	cmd := exec.Command(file, argv...)
	cmd.Env, cmd.ExtraFiles = []string{"WORD=hello"}, []*os.File{theirs}
	output, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	theirs.Close()
	reported, _ := io.ReadAll(report)
	return cmd, bufio.NewReader(output), string(reported)
}

func TestItEndsAsItsProgramDoes(t *testing.T) {
	for _, tc := range []struct {
		script string
		signal syscall.Signal
		code   int
	}{
		{"echo $WORD; exit 7", 0, 7},
		{"echo $WORD; exec /bin/sleep 60", syscall.SIGTERM, 143},
		{"trap 'exit 3' USR1; echo $WORD; while :; do /bin/sleep 0.01; done", syscall.SIGUSR1, 3},
	} {
		cmd, output, reported := start(t, []string{"/nowhere/sh", "/etc/passwd/sh", "/etc/passwd", "/bin/sh"}, "sh", "-c", tc.script)
		line, _ := output.ReadString('\n')
		_ = cmd.Process.Signal(tc.signal)
		_ = cmd.Wait()
		if code := cmd.ProcessState.ExitCode(); line != "hello\n" || reported != "" || code != tc.code {
			t.Errorf("%s: printed %q, reported %q and exited with %d", tc.script, line, reported, code)
		}
	}
}

func TestItReportsWhyNothingRan(t *testing.T) {
	for want, paths := range map[syscall.Errno][]string{syscall.ENOENT: {"/nowhere"}, syscall.EACCES: {"/etc/passwd", "/nowhere"}} {
		cmd, _, reported := start(t, paths, "x")
		if err := cmd.Wait(); err == nil || reported != string([]byte{byte(want)}) {
			t.Errorf("%s: reported %q, and ended with %v", paths, reported, err)
		}
	}
}
