package volume

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"crypto/subtle"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/rpc/keys"
	"github.com/muster-cluster/muster/structs"
)

const (
	greetingTimeout = 5 * time.Second
	// maxGreetings bounds the strangers that may wait at a move's port.
	maxGreetings = 16
	// maxFrameBytes has room for a block, or for an entry with its attributes.
	maxFrameBytes = 8 << 20
	// stallTimeout ends a connection whose other end has gone without a word.
	stallTimeout = 30 * time.Second
	// answerTimeout gives up on a new node that is connected, but whose disk hangs.
	answerTimeout = 10 * time.Minute
)

// frame is one message between the two nodes of a move. One of its parts is set.
type frame struct {
	// Entry is a file as it is now. The Blocks that follow are its.
	Entry  *tar.Header
	Block  *blockData
	Remove string
	End    *passEnd
	// Failure is the receiver's last word.
	Failure string
}

// blockData is a block that has changed, or from the receiver one that it has. Without a sum, it is a hole.
type blockData struct {
	Number int64
	Sum    *sum
	Data   []byte
}

// passEnd ends each side's part of a pass.
type passEnd struct {
	// Final is for the last pass, whose Digest the new copy must have. In answer, it means that the copy is complete.
	Final  bool
	Digest sum
	// Owners is set if the side's files can have any.
	Owners bool
	// Prepared is set once the new node has what the next container needs.
	Prepared bool
}

// linkError is a failure of the connection, which another may not have.
type linkError struct{ error }

func (e *linkError) Unwrap() error { return e.error }

// link is a connection between the two nodes of a move.
type link struct {
	peer    string
	conn    net.Conn
	close   func()
	in      *io.LimitedReader
	decoder *gob.Decoder
	out     *bufio.Writer
	encoder *gob.Encoder
	// greeted is set once the other side has said anything.
	greeted bool
}

func newLink(ctx context.Context, conn net.Conn, peer string) *link {
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	l := &link{peer: peer, conn: conn, in: &io.LimitedReader{R: conn}, out: bufio.NewWriterSize(conn, 64<<10)}
	l.decoder, l.encoder = gob.NewDecoder(l.in), gob.NewEncoder(l.out)
	l.close = func() {
		stop()
		conn.Close()
	}
	return l
}

func (l *link) broken(err error) error {
	if err == nil {
		return nil
	}
	return &linkError{fmt.Errorf("the connection to node %s broke: %w", l.peer, err)}
}

func (l *link) send(f *frame) error { return l.broken(l.encoder.Encode(f)) }

func (l *link) sendNow(f *frame) error { return cmp.Or(l.send(f), l.broken(l.out.Flush())) }

func (l *link) receive() (*frame, error) {
	f := &frame{}
	l.in.N = maxFrameBytes
	if err := l.decoder.Decode(f); err != nil {
		return nil, l.broken(err)
	} else if l.greeted = true; f.Failure != "" {
		return nil, errors.New(f.Failure)
	}
	return f, nil
}

// receiveAnswer is receive for the old node, which never waits for anything but the new one's disk.
func (l *link) receiveAnswer() (*frame, error) {
	_ = l.conn.SetReadDeadline(time.Now().Add(answerTimeout)) // it fails only on a closed connection, as the read then will
	f, err := l.receive()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = fmt.Errorf("node %s has not answered for %s", l.peer, answerTimeout)
	}
	return f, err
}

var keepAlive = net.KeepAliveConfig{Enable: true, Idle: stallTimeout / 6, Interval: stallTimeout / 6, Count: 5}

// dial calls the new node. With keys each proves itself by its own, and the secret ties the connection to this move in any case.
func (m *mover) dial(ctx context.Context) (*link, error) {
	peer := m.order.Set.Move.Node
	greeting, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	conn, err := (&net.Dialer{KeepAliveConfig: keepAlive, Control: limitStalls}).DialContext(greeting, "tcp", m.order.Address)
	if err == nil && m.cfg.Keys != nil {
		conn, err = m.prove(m.cfg.Keys.Greet(greeting, conn))
	}
	if err != nil {
		return nil, &linkError{fmt.Errorf("node %s cannot reach node %s at %s, a port of its -port-range: %w", m.cfg.Node, peer, m.order.Address, err)}
	}
	l := newLink(ctx, conn, peer)
	_, _ = io.WriteString(conn, m.order.Set.Move.Secret) // the next read meets any failure
	return l, nil
}

// prove lets in only the other node of the move. A server's name needs no enrolment.
func (m *mover) prove(conn *keys.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	wanted := m.order.Set.Move.Node
	if m.order.IsIncoming() {
		wanted = m.order.Set.Node
	}
	if peer := conn.Peer; structs.Fold(peer.Name) != structs.Fold(wanted) || !peer.Server && peer.Key != m.order.PeerKey {
		conn.Close()
		return nil, fmt.Errorf("the other side does not hold the key of node %s", wanted)
	}
	return conn, nil
}

func (m *mover) listen(ctx context.Context) (net.Listener, error) {
	address := netip.AddrPortFrom(m.cfg.Bind, uint16(m.order.Set.Move.Lease.Port(structs.MovePort)))
	listener, err := (&net.ListenConfig{KeepAliveConfig: keepAlive}).Listen(ctx, "tcp", address.String())
	if err != nil {
		return nil, fmt.Errorf("node %s cannot receive: %w", m.cfg.Node, err)
	}
	return listener, nil
}

// serve has handle take the old node's connections, one at a time. A new one ends the one before. It returns a failure that is this node's own.
func (m *mover) serve(ctx context.Context, listener net.Listener, handle func(context.Context, *link) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxGreetings)
	context.AfterFunc(ctx, func() { listener.Close() })
	var (
		turn    sync.Mutex
		endLast atomic.Pointer[context.CancelFunc]
	)
	for ctx.Err() == nil {
		raw, err := listener.Accept()
		if err != nil {
			rpc.Sleep(ctx, redialPause)
			continue
		}
		group.Go(func() error {
			ctx, end := context.WithCancel(ctx)
			defer end()
			conn := m.admit(ctx, raw)
			if conn == nil {
				return nil
			}
			defer conn.close()
			if last := endLast.Swap(&end); last != nil {
				(*last)()
			}
			turn.Lock()
			defer turn.Unlock()
			err := handle(ctx, conn)
			if _, mayPass := errors.AsType[*linkError](err); mayPass || ctx.Err() != nil {
				return nil
			} else if err != nil {
				_ = conn.sendNow(&frame{Failure: err.Error()}) // the leader is told too
			}
			return err
		})
	}
	return group.Wait()
}

// admit returns nil, and closes the connection, unless it is the old node's.
func (m *mover) admit(ctx context.Context, raw net.Conn) *link {
	greeting, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	keepOpen := context.AfterFunc(greeting, func() { raw.Close() })
	conn, err := raw, error(nil)
	if m.cfg.Keys != nil {
		conn, err = m.prove(m.cfg.Keys.Accept(greeting, raw))
	}
	if err != nil {
		return nil
	}
	wanted := []byte(m.order.Set.Move.Secret)
	given := make([]byte, len(wanted))
	if _, err := io.ReadFull(conn, given); err != nil || subtle.ConstantTimeCompare(given, wanted) != 1 || !keepOpen() {
		conn.Close()
		return nil
	}
	return newLink(ctx, conn, m.order.Set.Node)
}
