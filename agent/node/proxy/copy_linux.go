package proxy

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// A direction of a connection waits with a small buffer of its own, and borrows a large one only while that fills.
const smallBytes, largeBytes = 2 << 10, 64 << 10

var largeBuffers = sync.Pool{New: func() any { return new([largeBytes]byte) }}

// end is one side of a connection. secured is nil if it is plain.
type end struct {
	socket  *socket
	secured *tls.Conn
}

// read goes on with the records that have come already, so that they make one write.
func (e end) read(into []byte) (int, error) {
	if e.secured == nil {
		return e.socket.Read(into)
	}
	e.socket.readsAhead = len(into) == largeBytes
	n, err := e.secured.Read(into)
	for more := 0; err == nil && len(e.socket.ahead) >= recordBytes && n < len(into); n += more {
		more, err = e.secured.Read(into[n:])
	}
	return n, err
}

func (e end) write(data []byte) (err error) {
	switch {
	case e.secured == nil:
		_, err = e.socket.Write(data)
	case len(data) < recordBytes:
		_, err = e.secured.Write(data)
	default:
		err = e.socket.gather(func() error {
			_, err := e.secured.Write(data)
			return err
		})
	}
	return err
}

// closeWrite passes on the end of the data. If the peer has gone, the other direction finds that.
func (e end) closeWrite() {
	if e.secured != nil {
		_ = e.secured.CloseWrite()
	}
	_ = e.socket.CloseWrite()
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
			reset(caller.socket.TCPConn)
			reset(callee.socket.TCPConn)
		}
	}
	var back sync.WaitGroup
	defer back.Wait()
	back.Go(func() { carry(caller, callee, &m.received) })
	carry(callee, caller, &m.sent)
}

var errUnwritable = errors.New("the other end takes no more")

func pump(to, from end, count *atomic.Int64) error {
	var large *[largeBytes]byte
	small := make([]byte, smallBytes)
	for buffer := small; ; {
		n, err := from.read(buffer)
		if n > 0 {
			if err := to.write(buffer[:n]); errors.Is(err, net.ErrClosed) {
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
			to.closeWrite()
			return nil
		} else if err != nil {
			return err
		}
	}
}
