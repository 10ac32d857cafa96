package proxy

import (
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

// recordBytes is the most that a TLS record takes.
const recordBytes = 16<<10 + 256

// batch has room for the records of a large buffer.
type batch = [largeBytes + recordBytes]byte

var batches = sync.Pool{New: func() any { return new(batch) }}

// socket is a connection with fewer and cheaper system calls. Its own never block, so they need not tell Go's scheduler,
// which would wake another thread each time. And in bulk it takes several TLS records in one, which crypto/tls does not.
type socket struct {
	*net.TCPConn
	raw syscall.RawConn

	// inBulk has reads take all that has come, and fail with errWouldBlock if that is nothing. ahead is
	// what has been read into in, and not yet asked for. Only the reader uses these, and hasEnded.
	inBulk   bool
	in       *batch
	ahead    []byte
	hasEnded bool
	// wasReset is set by a write. The kernel tells only one caller, so the next read would seem to be at the end.
	wasReset atomic.Bool

	// writing guards gathered, which is nil unless writes are being held back. TLS may write an alert while it reads.
	writing  sync.Mutex
	gathered []byte
}

func newSocket(conn *net.TCPConn) *socket {
	raw, _ := conn.SyscallConn() // it fails only for nil
	return &socket{TCPConn: conn, raw: raw}
}

// transfer makes one read or write, and reports false if it must wait.
func transfer(call, fd uintptr, data []byte) (n int, isDone bool, _ error) {
	for {
		done, _, errno := syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)))
		switch errno { //nolint:exhaustive // the others are failures
		case 0:
			return int(done), true, nil
		case syscall.EAGAIN:
			return 0, false, nil
		case syscall.EINTR:
		default:
			return 0, true, os.NewSyscallError("socket", errno)
		}
	}
}

// errWouldBlock is temporary, so TLS keeps a part of a record and can be read again.
var errWouldBlock = syscall.EAGAIN

func (s *socket) receive(into []byte) (n int, err error) {
	closed := s.raw.Read(func(fd uintptr) (isDone bool) {
		if n, isDone, err = transfer(syscall.SYS_READ, fd, into); !isDone && s.inBulk {
			err = errWouldBlock
		}
		return isDone || s.inBulk
	})
	switch {
	case closed != nil:
		return 0, closed
	case n > 0 || err != nil || len(into) == 0:
		return n, err
	case s.wasReset.Load():
		return 0, syscall.ECONNRESET
	}
	s.hasEnded = true
	return 0, io.EOF
}

// Read is for TLS, which asks for little more than one record.
func (s *socket) Read(into []byte) (int, error) {
	if len(s.ahead) == 0 && !s.inBulk {
		return s.receive(into)
	} else if len(s.ahead) == 0 {
		in := batches.Get().(*batch)
		n, err := s.receive(in[:])
		if err != nil {
			batches.Put(in)
			return 0, err
		}
		s.in, s.ahead = in, in[:n]
	}
	n := copy(into, s.ahead)
	if s.ahead = s.ahead[n:]; len(s.ahead) == 0 {
		batches.Put(s.in)
		s.in, s.ahead = nil, nil
	}
	return n, nil
}

func (s *socket) send(data []byte) (sent int, err error) {
	closed := s.raw.Write(func(fd uintptr) (isDone bool) {
		for isDone = true; isDone && err == nil && sent < len(data); {
			var n int
			n, isDone, err = transfer(syscall.SYS_WRITE, fd, data[sent:])
			sent += n
		}
		return isDone
	})
	if errors.Is(err, syscall.ECONNRESET) {
		s.wasReset.Store(true)
	}
	return sent, cmp.Or(closed, err)
}

// SetWriteDeadline does nothing. TLS would give up on saying that the data has ended, if its peer read slowly.
func (s *socket) SetWriteDeadline(time.Time) error { return nil }

func (s *socket) Write(data []byte) (int, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.gathered == nil {
		return s.send(data)
	}
	s.gathered = append(s.gathered, data...)
	return len(data), nil
}

// gather sends all that write writes in one call.
func (s *socket) gather(write func() error) error {
	buffer := batches.Get().(*batch)
	defer batches.Put(buffer)
	s.writing.Lock()
	s.gathered = buffer[:0]
	s.writing.Unlock()
	err := write()
	s.writing.Lock()
	defer s.writing.Unlock()
	if err == nil {
		_, err = s.send(s.gathered)
	}
	s.gathered = nil
	return err
}
