// Package relay carries traffic with a delay, since not every kernel has netem.
package relay

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Link is a slow path. While a direction is cut, its bytes wait, as they would in a kernel.
type Link struct {
	// Delay is asked for each piece of data, and is that of one way. The pieces keep their order.
	Delay func() time.Duration
	// Forth is from the side that dials, and Back to it.
	Forth, Back Gate
}

// Fixed is a Delay without jitter.
func Fixed(delay time.Duration) func() time.Duration { return func() time.Duration { return delay } }

// Gate is open at first.
type Gate struct{ isCut atomic.Bool }

func (g *Gate) Cut()  { g.isCut.Store(true) }
func (g *Gate) Heal() { g.isCut.Store(false) }

// Streams passes on each of a listener's connections. When ctx ends, it closes them all and returns.
func (l *Link) Streams(ctx context.Context, listener net.Listener, dial func() (net.Conn, error)) {
	var carrying sync.WaitGroup
	defer carrying.Wait()
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	for {
		if near, err := listener.Accept(); errors.Is(err, net.ErrClosed) {
			return
		} else if err == nil {
			carrying.Go(func() { l.join(ctx, near, dial) })
		}
	}
}

func (l *Link) join(ctx context.Context, near net.Conn, dial func() (net.Conn, error)) {
	far, err := dial()
	if err != nil {
		near.Close()
		return
	}
	defer context.AfterFunc(ctx, func() { near.Close(); far.Close() })()
	var back sync.WaitGroup
	back.Go(func() { l.carry(ctx, &l.Back, near, far) })
	l.carry(ctx, &l.Forth, far, near)
	back.Wait()
}

// Packets sends what a socket receives on to an address. When ctx ends, it closes the socket and returns.
func (l *Link) Packets(ctx context.Context, socket *net.UDPConn, to net.Addr) {
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	l.carry(ctx, &l.Forth, addressed{socket, to}, socket)
}

type addressed struct {
	net.PacketConn
	to net.Addr
}

func (a addressed) Write(packet []byte) (int, error) { return a.WriteTo(packet, a.to) }

// carry writes what it reads, later. Once from is closed, it closes to.
func (l *Link) carry(ctx context.Context, gate *Gate, to io.WriteCloser, from io.Reader) {
	type piece struct {
		data []byte
		due  time.Time
	}
	pieces := make(chan piece, 1024)
	go func() { // the loop below waits for it
		defer close(pieces)
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			if pieces <- (piece{slices.Clone(buffer[:n]), time.Now().Add(l.Delay())}); err != nil { // the end is late too
				return
			}
		}
	}()
	defer to.Close()
	for p := range pieces {
		for time.Sleep(time.Until(p.due)); gate.isCut.Load() && ctx.Err() == nil; {
			time.Sleep(10 * time.Millisecond)
		}
		if len(p.data) > 0 {
			_, _ = to.Write(p.data) // the other direction's read fails too, and ends both
		}
	}
}
