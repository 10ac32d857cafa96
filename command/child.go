package command

import (
	"cmp"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"
)

const (
	// defaultChildGrace is the time from SIGTERM to SIGKILL.
	defaultChildGrace = 5 * time.Second
	childPoll         = 10 * time.Millisecond
)

func (in *invocation) shellFlag() *bool {
	return in.flags.Bool("shell", true, "join the command's words, and have a shell run them")
}

// childCommand describes a user's command that shares this one's output.
func (in *invocation) childCommand(shell bool, argv []string, env ...string) *exec.Cmd {
	if script := strings.Join(argv, " "); shell && runtime.GOOS == "windows" {
		argv = []string{"cmd", "/C", script}
	} else if shell {
		argv = []string{cmp.Or(os.Getenv("SHELL"), "/bin/sh"), "-c", script}
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = append(os.Environ(), env...), in.stdout, in.stderr, childAttributes()
	return cmd
}

// pipeInput copies this process's input to a child, which is in the background and so may
// not read a terminal itself. The copying ends with the input or the process.
func (in *invocation) pipeInput(cmd *exec.Cmd) error {
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	go func() {
		defer pipe.Close()
		_, _ = io.Copy(pipe, in.stdin) // the child need not read it all
	}()
	return nil
}

// family is a child and all that it has started.
type family struct {
	leader *os.Process
	// mark, unless it is 0, finds those that leave the child's process group, as `timeout` and daemons do.
	mark uint64
}

// child is a user's command that has started.
type child struct {
	family
	// exited is closed once err is set.
	exited chan struct{}
	err    error
}

func startChild(cmd *exec.Cmd) (*child, error) {
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	c := &child{family: family{leader: cmd.Process}, exited: make(chan struct{})}
	go func() {
		defer close(c.exited)
		c.err = cmd.Wait()
	}()
	return c, nil
}

// stop asks the child and all that it started to end, and kills them after grace or once hurry is closed.
func (c *child) stop(grace time.Duration, hurry <-chan struct{}) {
	deadline := time.After(grace)
	for waiting := c.signal(syscall.SIGTERM); waiting; {
		select {
		case <-time.After(childPoll): // only the child's own exit can be waited for
			waiting = c.signal(0)
		case <-hurry:
			waiting = false
		case <-deadline:
			waiting = false
		}
	}
	c.signal(syscall.SIGKILL)
	<-c.exited
}
