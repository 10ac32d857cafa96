package launcher

import (
	"cmp"
	"go/build"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/internal/proc"
	"github.com/muster-cluster/muster/internal/staticelf"
)

func TestItRunsBeforeTheLargePackages(t *testing.T) {
	pkg, err := build.ImportDir(".", 0)
	if err != nil || len(pkg.Imports) == 0 {
		t.Fatal(pkg, err)
	}
	early := strings.Fields("errors fmt golang.org/x/sys/unix io os path runtime slices strconv strings unsafe")
	for _, path := range pkg.Imports {
		if !slices.Contains(early, path) {
			t.Errorf("it imports %s; see with GODEBUG=inittrace=1 whether that delays it", path)
		}
	}
}

// launch returns what the program has printed, and why the launcher gave up.
func launch(t *testing.T, launcher string, o Orders) (string, error) {
	t.Helper()
	conn, theirs, err := proc.SocketPair()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	var output strings.Builder
	cmd := exec.Command(launcher, "keeper", Arg)
	cmd.Stdout, cmd.ExtraFiles = &output, []*os.File{theirs, os.Stdin}
	if err := cmp.Or(cmd.Start(), theirs.Close()); err != nil {
		t.Fatal(err)
	}
	calls := o.Calls()
	data, err := calls.Encode()
	if err == nil {
		_, _ = conn.Write(data)
		answer, _ := io.ReadAll(conn)
		err = calls.Explain(answer)
	}
	conn.Close()
	_ = cmd.Wait()
	return output.String(), err
}

func TestBothLaunchersFollowAList(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string, mode os.FileMode) {
		if err := cmp.Or(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755), os.WriteFile(filepath.Join(dir, name), []byte(text), mode)); err != nil {
			t.Fatal(err)
		}
	}
	write("a/tool/file", "", 0o644)
	write("b/tool", "#!/bin/sh\necho second", 0o644)
	write("c/tool", "#!/bin/sh\necho third", 0o755)
	launchers := []string{proc.Self}
	if code := Code(); code != nil {
		write("small", string(staticelf.Wrap(code)), 0o755)
		launchers = append(launchers, filepath.Join(dir, "small"))
	}
	large := strings.Repeat("x", 100<<10) // four of them take several reads
	for name, tc := range map[string]struct {
		argv, env       []string
		workDir         string
		output, failure string
	}{
		"odd words":          {argv: []string{"/bin/echo", "", "\xff"}, output: " \xff\n"},
		"a large list":       {argv: []string{"/bin/sh", "-c", "echo ${#D}"}, env: []string{"A=" + large, "B=" + large, "C=" + large, "D=" + large}, output: "102400\n"},
		"no descriptor left": {argv: []string{"/bin/sh", "-c", "cd /proc/$$/fd; for fd in 2 3 4; do [ -e $fd ] && echo $fd; done"}, output: "2\n"},
		"a search":           {argv: []string{"tool"}, env: []string{"PATH=/nowhere:a:b:c"}, output: "third\n"},
		"not executable":     {argv: []string{"tool"}, env: []string{"PATH=a:b"}, failure: "b/tool\": permission denied"},
		"only a directory":   {argv: []string{"tool"}, env: []string{"PATH=a"}, failure: "no such program in PATH (a)"},
		"no workdir":         {argv: []string{"/bin/true"}, workDir: "gone", failure: "/gone: no such file"},
		"a NUL":              {argv: []string{"/bin/echo", "a\x00b"}, failure: "NUL"},
		"no command":         {failure: "the command is empty"},
	} {
		for _, launcher := range launchers {
			output, err := launch(t, launcher, Orders{Argv: tc.argv, Env: tc.env, WorkDir: filepath.Join(dir, tc.workDir)})
			if output != tc.output || (err == nil) != (tc.failure == "") || err != nil && !strings.Contains(err.Error(), tc.failure) {
				t.Errorf("%s, by %s: printed %q, and %v", name, launcher, output, err)
			}
		}
	}
}
