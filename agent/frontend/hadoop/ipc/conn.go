package ipc

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/muster-cluster/muster/rpc/hadooppb"
)

// conn is one client's connection. One goroutine reads it, and each call has another.
// A deadline can be refused only by a closed connection, which the next read or write reports.
type conn struct {
	server *Server
	peer   net.Conn
	in     *bufio.Reader
	// caller is set by the login, before any call starts.
	caller Caller

	calls   sync.WaitGroup
	slots   *semaphore.Weighted
	writing *semaphore.Weighted
}

func (s *Server) serveConn(ctx context.Context, peer net.Conn) {
	c := &conn{
		server: s, peer: peer, in: bufio.NewReader(peer),
		slots: semaphore.NewWeighted(maxCalls), writing: semaphore.NewWeighted(1),
	}
	defer c.calls.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer peer.Close()
	// Closing comes first: a handler cut short must look like a lost server, not a failed call.
	handling, abandon := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() {
		peer.Close()
		abandon()
	})

	err := c.logIn(handling)
	for err == nil {
		err = c.receive(handling)
	}
	if !errors.Is(err, io.EOF) && ctx.Err() == nil {
		s.cfg.Logger.Debug("ended a Hadoop connection", "peer", peer.RemoteAddr(), "error", err)
	}
	if reason, fatal := errors.AsType[*fatalError](err); fatal {
		c.refuse(handling, reason)
	}
}

// receive reads one frame, and starts the call in it.
func (c *conn) receive(ctx context.Context) error {
	_ = c.peer.SetReadDeadline(time.Now().Add(idleTimeout))
	length, err := readLength(c.in, MaxFrame)
	if err != nil {
		return err
	}
	release, err := c.reserve(ctx, length)
	if err != nil {
		return err
	}
	_ = c.peer.SetReadDeadline(time.Now().Add(frameTimeout))
	call, err := c.readCall(length)
	if call == nil {
		release()
		return err
	}
	c.calls.Go(func() {
		defer release()
		c.send(ctx, c.server.answer(ctx, c.caller, call))
	})
	return nil
}

// reserve waits until the connection and the server both have room for another call.
// It fails only once the connection has ended, and then holds nothing of the server's.
func (c *conn) reserve(ctx context.Context, length int64) (release func(), err error) {
	if err := c.slots.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	releaseRoom := func() {}
	if length > smallFrame {
		if err := c.server.room.Acquire(ctx, length); err != nil {
			return nil, err
		}
		releaseRoom = func() { c.server.room.Release(length) }
	}
	if err := c.server.slots.Acquire(ctx, 1); err != nil {
		releaseRoom()
		return nil, err
	}
	return func() {
		c.server.slots.Release(1)
		releaseRoom()
		c.slots.Release(1)
	}, nil
}

// readCall returns no call for a ping.
func (c *conn) readCall(length int64) (*call, error) {
	header, rest, err := c.readFrame(length)
	switch {
	case err != nil:
		return nil, err
	case header.GetCallId() == PingCallID:
		return nil, nil
	case header.GetCallId() < 0:
		return nil, violation("got a frame with call ID %d after the login", header.GetCallId())
	case header.GetRpcKind() != hadooppb.RpcKind_RPC_PROTOCOL_BUFFER || header.GetRpcOp() != hadooppb.RpcRequestHeader_RPC_FINAL_PACKET:
		return nil, violation("got a call of kind %s in a %s; only protobuf calls in one frame are served", header.GetRpcKind(), header.GetRpcOp())
	}
	call := &call{header: header, request: rest}
	if err := call.request.Next(&call.method); err != nil {
		return nil, violation("read the method's name: %v", err)
	}
	return call, nil
}

func (c *conn) readFrame(length int64) (*hadooppb.RpcRequestHeader, Frame, error) {
	frame := make(Frame, length)
	if _, err := io.ReadFull(c.in, frame); err != nil {
		return nil, nil, err
	}
	header := &hadooppb.RpcRequestHeader{}
	if err := frame.Next(header); err != nil {
		return nil, nil, violation("read a frame's header: %v", err)
	}
	return header, frame, nil
}

// send writes a frame. If it cannot, it closes the connection, which the reader then notices.
func (c *conn) send(ctx context.Context, frame []byte) {
	if c.writing.Acquire(ctx, 1) != nil {
		return
	}
	defer c.writing.Release(1)
	_ = c.peer.SetWriteDeadline(time.Now().Add(frameTimeout))
	if _, err := c.peer.Write(frame); err != nil {
		c.peer.Close()
	}
}

// refuse tells the peer why its connection ends. It then reads on for a moment, because
// closing with input unread resets the connection, and the reason could be lost.
func (c *conn) refuse(ctx context.Context, reason *fatalError) {
	const noCall = -1
	c.send(ctx, encodeFailure(&hadooppb.RpcRequestHeader{CallId: new(int32(noCall))}, reason.code, reason.cause))
	if tcp, ok := c.peer.(*net.TCPConn); ok {
		_ = tcp.CloseWrite()
	}
	_ = c.peer.SetReadDeadline(time.Now().Add(lingerTimeout))
	_, _ = io.Copy(io.Discard, c.in)
}
