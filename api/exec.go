package api

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"time"
)

const (
	execInputBytes = 64 << 10
	// A step is tried for long enough to ride out an election.
	execTries, execPause = 20, 500 * time.Millisecond
	execCancelTimeout    = 5 * time.Second
)

// Command is a program to run beside a container. It has no terminal.
type Command struct {
	Args []string
	// Stdin may be nil, for no input. A read of it that is under way may outlast Exec.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

type execStep struct {
	Command []string   `json:",omitempty"`
	Input   *execInput `json:",omitempty"`
	Read    uint64     `json:",omitempty"`
	Cancel  bool       `json:",omitempty"`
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
	s := execSession{client: c, path: "/v1/container/" + container + "/exec/" + rand.Text()}
	if _, err := put[execReply](ctx, c, s.path, execStep{Command: cmd.Args}); err != nil {
		return nil, err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer func() {
		fail(nil)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), execCancelTimeout)
		defer cancel()
		_, _ = put[execReply](ctx, c, s.path, execStep{Cancel: true}) // the node gives up by itself in a minute
	}()
	go func() {
		if err := s.feed(ctx, cmd.Stdin); err != nil {
			fail(err)
		}
	}()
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
