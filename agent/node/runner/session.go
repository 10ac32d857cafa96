package runner

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster-cluster/muster/agent/node/sandbox"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

const (
	stepWait = time.Duration(wire.MaxLogWait)
	// hangUpGrace separates SIGHUP from SIGKILL for a command that its caller has left.
	hangUpGrace = 2 * time.Second
	// lastWordsWait is how long a pipe may be quiet after the command's end. Its children may keep it open for ever.
	lastWordsWait = 100 * time.Millisecond
	pipeBytes     = 64 << 10
	// endOfInput is Ctrl-D, since a terminal has no other.
	endOfInput = "\x04"
)

type pipe struct{ read, write *os.File }

// session is one command of `muster exec`, one copy of files, or a program's terminal or input. Nothing is queued: the command waits for its
// caller to read, and the caller for the command to.
type session struct {
	ctx                   context.Context
	cancel                context.CancelFunc
	idle                  *time.Timer
	stdin, stdout, stderr pipe
	// complete gets a byte when the input has ended, rather than been cut off.
	complete pipe
	pieces   chan wire.ExecReply
	// terminal, once it is set, gets the input and gives the output.
	terminal atomic.Pointer[os.File]

	writing sync.Mutex
	taken   int64

	reading sync.Mutex
	// last is the piece with that number, kept in case its answer is lost.
	last   wire.ExecReply
	number uint64
}

func newSession(ctx context.Context) (s *session, err error) {
	s = &session{pieces: make(chan wire.ExecReply)}
	for _, p := range []*pipe{&s.stdin, &s.stdout, &s.stderr, &s.complete} {
		if p.read, p.write, err = os.Pipe(); err == nil {
			err = p.read.Chmod(0o666) // or a program with another uid could not open /dev/stdin
		}
		if err != nil {
			s.closePipes()
			return nil, err
		}
	}
	s.ctx, s.cancel = context.WithCancel(ctx)
	s.idle = time.AfterFunc(sessionTimeout, s.cancel)
	return s, nil
}

func (s *session) close() {
	s.cancel()
	s.idle.Stop()
	s.closePipes()
	s.terminal.Load().Close()
}

func (s *session) closePipes() {
	for _, p := range []pipe{s.stdin, s.stdout, s.stderr, s.complete} {
		p.read.Close()
		p.write.Close()
	}
}

// run returns once the work is done and the caller has gone.
func (s *session) run(do work) {
	defer s.close()
	s.deliver(wire.ExecReply{Exit: do(s)})
	<-s.ctx.Done()
}

// runCommand takes nil for a command without a terminal.
func (s *session) runCommand(b beside, terminal *structs.TerminalSize) *structs.Exit {
	var console *sandbox.Console
	if terminal != nil {
		var err error
		if console, err = sandbox.OpenConsole(b.spec, *terminal, true, ""); err != nil {
			return &structs.Exit{Code: sandbox.ExitCannotStart, Message: err.Error()}
		}
		defer console.Close()
	}
	command, exit := b.start(s.stdin.read, s.stdout.write, s.stderr.write)
	s.stdout.write.Close()
	s.stderr.write.Close()
	if console == nil || command == nil || s.takeTerminal(console) != nil {
		s.stdin.read.Close()
	}
	if command == nil {
		return exit
	}
	running, ended := context.WithCancel(context.Background())
	var pumps sync.WaitGroup
	defer pumps.Wait()
	defer ended()
	pumps.Go(func() { s.pumpAll(running) })
	return new(await(s.ctx, command, hangUpGrace))
}

func (s *session) takeTerminal(console *sandbox.Console) error {
	master, err := console.Master()
	if err == nil {
		s.terminal.Store(master)
	}
	return err
}

func (s *session) resize(size structs.TerminalSize) {
	if master := s.terminal.Load(); master != nil {
		sandbox.Resize(master, size)
	}
}

// pumpAll returns once the output has ended, or is quiet after running has.
func (s *session) pumpAll(running context.Context) {
	var pumps sync.WaitGroup
	defer pumps.Wait()
	master := s.terminal.Load()
	if master == nil {
		pumps.Go(func() {
			s.pump(running, s.stderr.read, func(data []byte) wire.ExecReply { return wire.ExecReply{Stderr: data} })
		})
	} else {
		defer master.Close()
		defer s.stdin.write.Close() // the other end blocks, having been passed to a process
		pumps.Go(func() {
			if _, err := io.Copy(master, s.stdin.read); err == nil {
				_, _ = master.WriteString(endOfInput) // it may have closed
			}
		})
	}
	s.pump(running, cmp.Or(master, s.stdout.read), func(data []byte) wire.ExecReply { return wire.ExecReply{Stdout: data} })
}

func (s *session) pump(running context.Context, from *os.File, piece func([]byte) wire.ExecReply) {
	for s.ctx.Err() == nil {
		data, ended := make([]byte, pipeBytes), running.Err() != nil
		_ = from.SetReadDeadline(time.Now().Add(lastWordsWait)) // pipes have deadlines
		n, err := from.Read(data)
		if n > 0 {
			s.deliver(piece(data[:n]))
		} else if ended || !errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
	}
}

func (s *session) deliver(piece wire.ExecReply) {
	select {
	case s.pieces <- piece:
	case <-s.ctx.Done():
	}
}

// read returns an empty piece if the command is quiet.
func (s *session) read(ctx context.Context, number uint64) (wire.ExecReply, error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	if number == s.number {
		return s.last, nil
	} else if number != s.number+1 {
		return wire.ExecReply{}, structs.Errorf(structs.Conflict, "piece %d of the output is next, not %d", s.number+1, number)
	}
	s.last, s.number = wire.ExecReply{}, number
	select {
	case s.last = <-s.pieces:
	case <-time.After(stepWait):
	case <-ctx.Done():
	}
	return s.last, nil
}

func (s *session) write(input *wire.ExecInput) (wire.ExecReply, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.taken >= 0 && input.Offset > s.taken {
		return wire.ExecReply{}, structs.Errorf(structs.Conflict, "the input has reached offset %d, not %d", s.taken, input.Offset)
	}
	if seen := s.taken - input.Offset; s.taken >= 0 && seen <= int64(len(input.Data)) {
		_ = s.stdin.write.SetWriteDeadline(time.Now().Add(stepWait)) // if it is closed, so says the write
		n, err := s.stdin.write.Write(input.Data[seen:])
		if s.taken += int64(n); !errors.Is(err, os.ErrDeadlineExceeded) && (err != nil || input.Last) {
			_, _ = s.complete.write.Write([]byte{1}) // only a keeper listens
			s.stdin.write.Close()
			s.taken = -1
		}
	}
	return wire.ExecReply{Taken: s.taken}, nil
}
