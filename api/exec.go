package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"time"
)

const (
	execInputBytes = 256 << 10
	// A step is tried for long enough to ride out an election.
	execTries, execPause = 20, 500 * time.Millisecond
	execCancelTimeout    = 5 * time.Second
	// execKeepAlive is well within the minute for which a node keeps a quiet session.
	execKeepAlive = 10 * time.Second
)

// Command is a program to run beside a container.
type Command struct {
	Args []string
	// Stdin may be nil, for no input. A read of it that is under way may outlast Exec.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Task names the init, sidecar or cleanup task to run it in, in place of the container's program.
	Task string
	// Terminal, if set, gives it one of that size, whose output goes to Stdout. Resize may bring further sizes.
	Terminal *TerminalSize
	Resize   <-chan TerminalSize
}

type transfer struct {
	Into, Live bool
	Path, Name string
}

type execStep struct {
	Command  []string      `json:",omitempty"`
	Transfer *transfer     `json:",omitempty"`
	Task     string        `json:",omitempty"`
	Terminal *TerminalSize `json:",omitempty"`
	Resize   *TerminalSize `json:",omitempty"`
	Input    *execInput    `json:",omitempty"`
	Read     uint64        `json:",omitempty"`
	Cancel   bool          `json:",omitempty"`
}

type execInput struct {
	Offset int64
	Data   []byte
	Last   bool
}

type execReply struct {
	Taken          int64
	Stdout, Stderr []byte
	Exit           *Exit
}

type execSession struct {
	client *Client
	path   string
}

// Exec runs a command as a container's user, with its environment, files and limits.
// If ctx ends first, so does the command.
func (c *Client) Exec(ctx context.Context, container string, cmd Command) (*Exit, error) {
	s := c.sessionIn(container, rand.Text())
	if _, err := put[execReply](ctx, c, s.path, execStep{Command: cmd.Args, Task: cmd.Task, Terminal: cmd.Terminal}); err != nil {
		return nil, err
	}
	return s.attend(ctx, cmd)
}

func (c *Client) sessionIn(container, session string) execSession {
	return execSession{client: c, path: "/v1/container/" + container + "/exec/" + session}
}

// Files is a file or a directory in a container, which may have ended. A relative Path is in the home.
type Files struct{ Container, Task, Path string }

// CopyFrom writes a tar that has the file or the directory at its top. notes is told what it leaves out.
func (c *Client) CopyFrom(ctx context.Context, from Files, to, notes io.Writer) error {
	return c.transferFiles(ctx, from, transfer{}, Command{Stdout: to, Stderr: notes})
}

// CopyTo takes a tar that has one file or directory at its top. If the path is a directory, that goes inside it, as name.
func (c *Client) CopyTo(ctx context.Context, to Files, name string, from io.Reader) error {
	return c.transferFiles(ctx, to, transfer{Into: true, Name: name}, Command{Stdin: from})
}

func (c *Client) transferFiles(ctx context.Context, files Files, t transfer, streams Command) error {
	s := c.sessionIn(files.Container, rand.Text())
	t.Path = files.Path
	if _, err := put[execReply](ctx, c, s.path, execStep{Transfer: &t, Task: files.Task}); err != nil {
		return err
	}
	return s.finishTransfer(ctx, streams)
}

func (s execSession) finishTransfer(ctx context.Context, streams Command) error {
	exit, err := s.attend(ctx, streams)
	if err == nil && exit.Code != 0 {
		return &Error{Code: Invalid, Message: exit.Message}
	}
	return err
}

// attend passes a session's input and output until it ends.
func (s execSession) attend(ctx context.Context, cmd Command) (*Exit, error) {
	defer s.cancel(ctx)
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	go func() {
		if err := s.feed(ctx, cmd.Stdin); err != nil {
			fail(err)
		}
	}()
	go s.passSizes(ctx, cmd.Resize)
	for number := uint64(1); ; number++ {
		piece, err := s.step(ctx, execStep{Read: number})
		if err == nil {
			err = errors.Join(writeIfAny(cmd.Stdout, piece.Stdout), writeIfAny(cmd.Stderr, piece.Stderr))
		}
		if err != nil && ctx.Err() != nil {
			return nil, context.Cause(ctx)
		} else if err != nil || piece.Exit != nil {
			return piece.Exit, err
		}
	}
}

func (s execSession) cancel(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), execCancelTimeout)
	defer cancel()
	_, _ = put[execReply](ctx, s.client, s.path, execStep{Cancel: true}) // the node gives up by itself in a minute
}

// feedDuring passes on input while follow waits for the program's end. After a failure it leaves the
// session open, so that the job's removal can stop the program gently, before its node would kill it.
func (s execSession) feedDuring(ctx context.Context, stdin io.Reader, follow func(context.Context) error) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	fed, followed := make(chan error, 1), make(chan error, 1)
	go func() { fed <- s.feed(running, stdin) }()
	go func() { followed <- follow(running) }()
	touch := func() error {
		_, err := s.step(ctx, execStep{Input: &execInput{}})
		return err
	}
	for {
		var err error
		select {
		case err = <-fed:
			if err == nil {
				s.cancel(ctx)
				return <-followed
			}
		case <-time.After(execKeepAlive):
			err = touch()
		case err = <-followed:
			if err != nil && !IsTemporary(err) && CodeOf(err) != NotFound {
				return err
			} else if err = cmp.Or(err, touch()); err != nil {
				return inputCutOff(ctx, err)
			}
			s.cancel(ctx)
			return nil
		}
		if err != nil {
			stop()
			<-followed
			return inputCutOff(ctx, err)
		}
	}
}

// inputCutOff hides the kind of its cause, since this is no failure to ride out.
func inputCutOff(ctx context.Context, cause error) error {
	return cmp.Or(ctx.Err(), errors.New("the command was stopped, and may not have got all its input; run it again. The cause: "+cause.Error()))
}

func (s execSession) passSizes(ctx context.Context, sizes <-chan TerminalSize) {
	for {
		select {
		case size, open := <-sizes:
			if !open {
				return
			}
			_, _ = s.step(ctx, execStep{Resize: &size}) // the reads meet any lasting failure
		case <-ctx.Done():
			return
		}
	}
}

func writeIfAny(to io.Writer, data []byte) (err error) {
	if to != nil && len(data) > 0 {
		_, err = to.Write(data)
	}
	return err
}

func (s execSession) step(ctx context.Context, step execStep) (execReply, error) {
	for try := 1; ; try++ {
		reply, err := put[execReply](ctx, s.client, s.path, step)
		if err == nil || !IsTemporary(err) || try == execTries || pause(ctx, execPause) != nil {
			return reply, err
		}
	}
}

func (s execSession) feed(ctx context.Context, stdin io.Reader) error {
	buffer := make([]byte, execInputBytes)
	for offset := int64(0); ; {
		n, readErr := 0, io.EOF
		if stdin != nil {
			n, readErr = stdin.Read(buffer)
		}
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			return readErr
		}
		step := execStep{Input: &execInput{Offset: offset, Data: buffer[:n], Last: readErr != nil}}
		offset += int64(n)
		for taken := int64(-1); taken < offset; {
			reply, err := s.step(ctx, step)
			if taken = reply.Taken; err != nil || taken < 0 {
				return err
			}
		}
	}
}
