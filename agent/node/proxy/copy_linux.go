package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// A direction of a connection waits with a small buffer of its own. If that fills, it borrows a large one for what else has come.
const smallBytes, largeBytes = 2 << 10, 64 << 10

var largeBuffers = sync.Pool{New: func() any { return new([largeBytes]byte) }}

// end is one side of a connection. secured is nil if it is plain.
type end struct {
	socket  *socket
	secured *tls.Conn
}

func (e end) read(into []byte) (int, error) {
	if e.secured == nil {
		return e.socket.receive(into)
	}
	n, err := e.secured.Read(into)
	// muster's proxies always say that the data has ended, so this one has died. Other clients may just hang up.
	if errors.Is(err, io.EOF) && e.socket.hasEnded && e.secured.ConnectionState().NegotiatedProtocol == ownProtocol {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// readRest does not wait.
func (e end) readRest(into []byte) (n int, err error) {
	e.socket.inBulk = true
	for more := 0; err == nil && n < len(into); n += more {
		more, err = e.read(into[n:])
	}
	if e.socket.inBulk = false; errors.Is(err, errWouldBlock) {
		err = nil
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

// join closes both ends once both directions have ended. It resets them if either fails, if ctx ends, and if the proxy is killed.
func join(ctx context.Context, caller, callee end, m *meter) {
	resetBoth := func() {
		caller.socket.Close()
		callee.socket.Close()
	}
	for _, e := range []end{caller, callee} {
		_ = e.socket.SetLinger(0) // if it is closed already, so soon is the other
		defer func() {
			_ = e.socket.SetLinger(-1)
			e.socket.Close()
		}()
	}
	defer context.AfterFunc(ctx, resetBoth)()
	carry := func(to, from end, count *atomic.Int64) {
		if err := pump(to, from, count); errors.Is(err, errUnwritable) {
			time.AfterFunc(flushTime, resetBoth) // what that end sent before it hung up may still be on its way
		} else if err != nil {
			resetBoth()
		}
	}
	var back sync.WaitGroup
	defer back.Wait()
	back.Go(func() { carry(caller, callee, &m.received) })
	carry(callee, caller, &m.sent)
}

var errUnwritable = errors.New("the other end takes no more")

func pump(to, from end, count *atomic.Int64) error {
	small := make([]byte, smallBytes)
	for {
		var large *[largeBytes]byte
		n, err := from.read(small)
		data := small[:n]
		if n == smallBytes && err == nil {
			large = largeBuffers.Get().(*[largeBytes]byte)
			n, err = from.readRest(large[copy(large[:], small):])
			data = large[:smallBytes+n]
		}
		var unwritten error
		if len(data) > 0 {
			unwritten = to.write(data)
		}
		if large != nil {
			largeBuffers.Put(large)
		}
		if unwritten != nil {
			return errUnwritable
		}
		if count.Add(int64(len(data))); errors.Is(err, io.EOF) {
			to.closeWrite()
			return nil
		} else if err != nil {
			return err
		}
	}
}
