package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// invocation is a way to run a program. The zero value runs muster.
type invocation struct {
	// Prefix comes before the binary, as in "ip netns exec NAME". It must exec what follows.
	Prefix []string
	Binary string
	// Env is added to an environment that names no agent and no token.
	Env   []string
	Stdin string
}

// process is a program that a test started, in a process group of its own.
type process struct {
	PID int
	// Done is closed once it has exited.
	Done chan struct{}

	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr string
}

// result is what came of a process. Code is -1 if a signal ended it.
type result struct {
	Stdout, Stderr string
	Code           int
}

func (r result) String() string {
	return fmt.Sprintf("exit status %d\nstdout: %s\nstderr: %s", r.Code, r.Stdout, r.Stderr)
}

// start runs the program in the background, in the test's sandbox.
func (in invocation) start(t testing.TB, args ...string) *process {
	t.Helper()
	if in.Binary == "" {
		in.Binary = musterBinary
	}
	dir := openDir(t, sandbox(t), "run")
	argv := slices.Concat(in.Prefix, []string{in.Binary}, args)
	p := &process{
		Done: make(chan struct{}), t: t, cmd: exec.Command(argv[0], argv[1:]...),
		stdout: filepath.Join(dir, "stdout"), stderr: filepath.Join(dir, "stderr.log"),
	}
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "MUSTER_") || strings.HasPrefix(entry, "CONSUL_")
	})
	p.cmd.Env = slices.Concat(inherited, []string{"TMPDIR=" + sandbox(t), "GORACE=atexit_sleep_ms=0"}, in.Env)
	p.cmd.Dir, p.cmd.SysProcAttr = sandbox(t), ownProcessGroup()
	if in.Stdin != "" {
		p.cmd.Stdin = strings.NewReader(in.Stdin)
	}
	stdout, err := os.Create(p.stdout)
	must(t, err)
	defer stdout.Close()
	stderr, err := os.Create(p.stderr)
	must(t, err)
	defer stderr.Close()
	p.cmd.Stdout, p.cmd.Stderr = stdout, stderr
	must(t, p.cmd.Start())
	p.PID = p.cmd.Process.Pid
	go func() {
		defer close(p.Done)
		_ = p.cmd.Wait() // wait reads the status
	}()
	t.Cleanup(p.kill)
	return p
}

// run waits for the program, whatever its exit status.
func (in invocation) run(t testing.TB, args ...string) result {
	t.Helper()
	return in.start(t, args...).wait()
}

// ok returns the output of a program that must succeed.
func (in invocation) ok(t testing.TB, args ...string) string {
	t.Helper()
	r := in.run(t, args...)
	if r.Code != 0 {
		t.Fatalf("%q: %s", args, r)
	}
	return r.Stdout
}

// fails returns the complaint of a program that must fail.
func (in invocation) fails(t testing.TB, args ...string) string {
	t.Helper()
	r := in.run(t, args...)
	if r.Code <= 0 {
		t.Fatalf("%q should have been refused: %s", args, r)
	}
	return r.Stderr
}

// withEnv returns a copy with more entries, each NAME=VALUE, in its environment.
func (in invocation) withEnv(entries ...string) invocation {
	in.Env = slices.Concat(in.Env, entries)
	return in
}

// output returns what the process has printed so far, and log what it has written to stderr.
func (p *process) output() string { return readText(p.stdout) }
func (p *process) log() string    { return readText(p.stderr) }

func (p *process) exited() bool {
	select {
	case <-p.Done:
		return true
	default:
		return false
	}
}

func (p *process) wait() result {
	p.t.Helper()
	select {
	case <-p.Done:
	case <-time.After(waitLimit):
		p.t.Fatalf("gave up waiting for %q to exit; it printed:\n%s", p.cmd.Args, p.output())
	}
	return result{Stdout: p.output(), Stderr: p.log(), Code: p.cmd.ProcessState.ExitCode()}
}

// signal does nothing to a process that has exited.
func (p *process) signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// pause sends SIGSTOP, and waits: on a busy machine some threads work on for a while.
func (p *process) pause() {
	p.t.Helper()
	p.signal(sigStop)
	eventually(p.t, "every thread to stop", func() error { return checkStopped(p.PID) })
}

func (p *process) resume() { p.signal(sigCont) }

// kill sends SIGKILL, and waits.
func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.Done
}

// terminate sends SIGTERM, and waits.
func (p *process) terminate() result {
	p.t.Helper()
	p.signal(syscall.SIGTERM)
	return p.wait()
}

// interrupt signals the whole process group as Ctrl-C does, and waits.
func (p *process) interrupt() result {
	p.t.Helper()
	must(p.t, signalGroup(p.PID, syscall.SIGINT))
	return p.wait()
}
