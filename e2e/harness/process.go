package harness

import (
	"cmp"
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

// Invocation is a way to run a program. The zero value runs muster.
type Invocation struct {
	// Prefix comes before the binary, as in "ip netns exec NAME". It must exec what follows.
	Prefix []string
	Binary string
	// Env is added to an environment that names no agent and no token.
	Env   []string
	Stdin string
	// Timeout, if set, replaces WaitLimit for the program's exit.
	Timeout time.Duration
}

// Process is a program that a test started, in a process group of its own.
type Process struct {
	PID int
	// Done is closed once it has exited.
	Done chan struct{}

	T              testing.TB
	Cmd            *exec.Cmd
	stdout, Stderr string
	timeout        time.Duration
}

// Result is what came of a process. Code is -1 if a signal ended it.
type Result struct {
	Stdout, Stderr string
	Code           int
}

func (r Result) String() string {
	return fmt.Sprintf("exit status %d\nstdout: %s\nstderr: %s", r.Code, r.Stdout, r.Stderr)
}

// Start runs the program in the background, in the test's sandbox.
func (in Invocation) Start(t testing.TB, args ...string) *Process {
	t.Helper()
	if in.Binary == "" {
		in.Binary = MusterBinary
	}
	dir := OpenDir(t, Sandbox(t), "run")
	argv := slices.Concat(in.Prefix, []string{in.Binary}, args)
	p := &Process{
		Done: make(chan struct{}), T: t, timeout: cmp.Or(in.Timeout, WaitLimit), Cmd: exec.Command(argv[0], argv[1:]...),
		stdout: filepath.Join(dir, "stdout"), Stderr: filepath.Join(dir, "stderr.log"),
	}
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "MUSTER_") || strings.HasPrefix(entry, "CONSUL_")
	})
	p.Cmd.Env = slices.Concat(inherited, []string{"TMPDIR=" + Sandbox(t), "GORACE=atexit_sleep_ms=0"}, in.Env)
	p.Cmd.Dir, p.Cmd.SysProcAttr = Sandbox(t), OwnProcessGroup()
	if in.Stdin != "" {
		p.Cmd.Stdin = strings.NewReader(in.Stdin)
	}
	stdout, err := os.Create(p.stdout)
	Must(t, err)
	defer stdout.Close()
	stderr, err := os.Create(p.Stderr)
	Must(t, err)
	defer stderr.Close()
	p.Cmd.Stdout, p.Cmd.Stderr = stdout, stderr
	Must(t, p.Cmd.Start())
	p.PID = p.Cmd.Process.Pid
	go func() {
		defer close(p.Done)
		_ = p.Cmd.Wait() // Wait reads the status
	}()
	t.Cleanup(p.Kill)
	return p
}

// Run waits for the program, whatever its exit status.
func (in Invocation) Run(t testing.TB, args ...string) Result {
	t.Helper()
	return in.Start(t, args...).Wait()
}

// OK returns the output of a program that must succeed.
func (in Invocation) OK(t testing.TB, args ...string) string {
	t.Helper()
	r := in.Run(t, args...)
	if r.Code != 0 {
		t.Fatalf("%q: %s", args, r)
	}
	return r.Stdout
}

// Fails returns the complaint of a program that must fail.
func (in Invocation) Fails(t testing.TB, args ...string) string {
	t.Helper()
	r := in.Run(t, args...)
	if r.Code <= 0 {
		t.Fatalf("%q should have been refused: %s", args, r)
	}
	return r.Stderr
}

// WithEnv returns a copy with more entries, each NAME=VALUE, in its environment.
func (in Invocation) WithEnv(entries ...string) Invocation {
	in.Env = slices.Concat(in.Env, entries)
	return in
}

// Output returns what the process has printed so far, and Log what it has written to stderr.
func (p *Process) Output() string { return ReadText(p.stdout) }
func (p *Process) Log() string    { return ReadText(p.Stderr) }

// AwaitOutput waits until the process has printed all the parts, and fails the test if it exits without.
func (p *Process) AwaitOutput(parts ...string) {
	p.T.Helper()
	p.await(p.Output, parts)
}

// AwaitLog is AwaitOutput for stderr.
func (p *Process) AwaitLog(parts ...string) {
	p.T.Helper()
	p.await(p.Log, parts)
}

func (p *Process) await(text func() string, parts []string) {
	p.T.Helper()
	Eventually(p.T, fmt.Sprintf("%q to print", p.Cmd.Args), func() error {
		exited, err := p.Exited(), Contains(text(), parts...)
		if exited && err != nil {
			p.T.Fatalf("%q ended without printing %q: %s", p.Cmd.Args, parts, p.Wait())
		}
		return err
	})
}

func (p *Process) Exited() bool {
	select {
	case <-p.Done:
		return true
	default:
		return false
	}
}

func (p *Process) Wait() Result {
	p.T.Helper()
	select {
	case <-p.Done:
	case <-time.After(p.timeout):
		p.T.Fatalf("gave up waiting for %q to exit; it printed:\n%s", p.Cmd.Args, p.Output())
	}
	return Result{Stdout: p.Output(), Stderr: p.Log(), Code: p.Cmd.ProcessState.ExitCode()}
}

// Signal does nothing to a process that has exited.
func (p *Process) Signal(signal syscall.Signal) { _ = p.Cmd.Process.Signal(signal) }

// Pause sends SIGSTOP, and waits: on a busy machine some threads work on for a while.
func (p *Process) Pause() {
	p.T.Helper()
	p.Signal(sigStop)
	Eventually(p.T, "every thread to stop", func() error { return checkStopped(p.PID) })
}

func (p *Process) Resume() { p.Signal(SigCont) }

// Kill sends SIGKILL, and waits.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.Done
}

// Terminate sends SIGTERM, and waits.
func (p *Process) Terminate() Result {
	p.T.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Interrupt signals the whole process group as Ctrl-C does, and waits.
func (p *Process) Interrupt() Result {
	p.T.Helper()
	Must(p.T, SignalGroup(p.PID, syscall.SIGINT))
	return p.Wait()
}
