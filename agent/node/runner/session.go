package runner

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/muster-cluster/muster/agent/node/keeper"
	"github.com/muster-cluster/muster/agent/node/network"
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
)

type pipe struct{ read, write *os.File }

// session is one command of `muster exec`. Nothing is queued: the command waits for its
// caller to read, and the caller for the command to.
type session struct {
	ctx                   context.Context
	cancel                context.CancelFunc
	idle                  *time.Timer
	stdin, stdout, stderr pipe
	pieces                chan wire.ExecReply

	writing sync.Mutex
	taken   int64

	reading sync.Mutex
	// last is the piece with that number, kept in case its answer is lost.
	last   wire.ExecReply
	number uint64
}

func newSession(ctx context.Context) (s *session, err error) {
	s = &session{pieces: make(chan wire.ExecReply)}
	for _, p := range []*pipe{&s.stdin, &s.stdout, &s.stderr} {
		if p.read, p.write, err = os.Pipe(); err != nil {
			s.closePipes()
			return nil, err
		}
	}
	s.ctx, s.cancel = context.WithCancel(ctx)
	s.idle = time.AfterFunc(sessionTimeout, s.cancel)
	return s, nil
}

func (s *session) closePipes() {
	for _, p := range []pipe{s.stdin, s.stdout, s.stderr} {
		p.read.Close()
		p.write.Close()
	}
}

// run returns once the command has ended and the caller has gone.
func (s *session) run(spec *sandbox.Spec, dir sandbox.Dir, beside keeper.Record) {
	defer s.idle.Stop()
	defer s.closePipes()
	command, exit := s.start(spec, dir, beside)
	s.stdin.read.Close()
	s.stdout.write.Close()
	s.stderr.write.Close()
	if command != nil {
		exit = s.attend(command)
	}
	s.deliver(wire.ExecReply{Exit: exit})
	<-s.ctx.Done()
}

func (s *session) start(spec *sandbox.Spec, dir sandbox.Dir, beside keeper.Record) (command *sandbox.Command, exit *structs.Exit) {
	exec := func() {
		command, exit = sandbox.Exec(spec, dir, beside.Cgroup, s.stdin.read, s.stdout.write, s.stderr.write)
	}
	if beside.Network == nil {
		exec()
	} else if err := network.Within(beside.Process.PID, exec); err != nil && command == nil {
		exit = &structs.Exit{Code: sandbox.ExitCannotStart, Message: "enter its network: " + err.Error()}
	}
	return command, exit
}

func (s *session) attend(command *sandbox.Command) *structs.Exit {
	running, ended := context.WithCancel(context.Background())
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer ended()
	helpers.Go(func() {
		s.pump(running, s.stdout.read, func(data []byte) wire.ExecReply { return wire.ExecReply{Stdout: data} })
	})
	helpers.Go(func() {
		s.pump(running, s.stderr.read, func(data []byte) wire.ExecReply { return wire.ExecReply{Stderr: data} })
	})
	helpers.Go(func() {
		select {
		case <-running.Done():
			return
		case <-s.ctx.Done():
			command.HangUp()
		}
		select {
		case <-running.Done():
		case <-time.After(hangUpGrace):
			command.Kill()
		}
	})
	return new(command.Wait())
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
			s.stdin.write.Close()
			s.taken = -1
		}
	}
	return wire.ExecReply{Taken: s.taken}, nil
}
