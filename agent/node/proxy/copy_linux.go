package proxy

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// A direction of a connection waits with a small buffer of its own, and borrows a large one only while that fills.
const smallBytes, largeBytes = 2 << 10, 64 << 10

var largeBuffers = sync.Pool{New: func() any { return new([largeBytes]byte) }}

// end is one side of a connection. Its stream is its socket, or TLS over that.
type end struct {
	stream interface {
		io.ReadWriter
		CloseWrite() error
	}
	socket *net.TCPConn
}

// reset has the peer see an error, and not what could pass for the end of the data.
func reset(conn *net.TCPConn) {
	_ = conn.SetLinger(0) // it may be closed already
	conn.Close()
}

// join returns once both directions have ended, or either has failed, and closes the callee.
func join(caller, callee end, m *meter) {
	defer callee.socket.Close()
	carry := func(to, from end, count *atomic.Int64) {
		if err := pump(to, from, count); errors.Is(err, errUnwritable) {
			_ = from.socket.CloseRead() // what the other end sent before it hung up may still be on its way
		} else if err != nil {
			reset(caller.socket)
			reset(callee.socket)
		}
	}
	var back sync.WaitGroup
	defer back.Wait()
	back.Go(func() { carry(caller, callee, &m.received) })
	carry(callee, caller, &m.sent)
}

var errUnwritable = errors.New("the other end takes no more")

// pump passes on the end of the data too.
func pump(to, from end, count *atomic.Int64) error {
	reader, writer := from.readWriter(), to.readWriter()
	var large *[largeBytes]byte
	small := make([]byte, smallBytes)
	for buffer := small; ; {
		n, err := reader.Read(buffer)
		if n > 0 {
			if _, err := writer.Write(buffer[:n]); errors.Is(err, net.ErrClosed) {
				return err
			} else if err != nil {
				return errUnwritable
			}
			count.Add(int64(n))
		}
		if isBusy := n >= smallBytes && err == nil; isBusy && large == nil {
			large = largeBuffers.Get().(*[largeBytes]byte)
			buffer = large[:]
		} else if !isBusy && large != nil {
			largeBuffers.Put(large)
			large, buffer = nil, small
		}
		if errors.Is(err, io.EOF) {
			_ = to.stream.CloseWrite() // if it has gone, the other direction finds that
			_ = to.socket.CloseWrite()
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (e end) readWriter() io.ReadWriter {
	if conn, isPlain := e.stream.(*net.TCPConn); isPlain {
		return newSocket(conn)
	}
	return e.stream
}
