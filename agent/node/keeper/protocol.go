package keeper

import (
	"bufio"
	"io"
	"net"
	"sync"

	"github.com/muster-cluster/muster/internal/dirty"
	"github.com/muster-cluster/muster/structs"
)

// protocolVersion rises when a keeper and an agent of different builds would
// misunderstand each other. A field that either may ignore does not raise it.
const protocolVersion = 1

// maxMessageBytes leaves room for a greeting that lists thousands of games.
const maxMessageBytes = 256 << 20

// readAhead is how many messages are decoded before they are wanted.
const readAhead = 16

// request goes from the agent to the keeper, and has one field set. Repeating one is harmless.
type request struct {
	Hello *hello       `codec:"hello,omitempty"`
	Start *Launch      `codec:"start,omitempty"`
	Obey  *instruction `codec:"obey,omitempty"`
}

// hello is an agent's first request.
type hello struct {
	// Adopt has the keeper take over the containers of dead ones: all but those in Except, which live ones have.
	Adopt  bool     `codec:"adopt,omitempty"`
	Except []string `codec:"except,omitempty"`
}

type instruction struct {
	ID     string         `codec:"id"`
	Orders structs.Orders `codec:"orders"`
}

// Update goes from the keeper to the agent. The first is a greeting that lists
// the live containers, and later ones carry each start, each end and each change in a game.
type Update struct {
	Version int `codec:"version,omitempty"`
	// Refusal is why the keeper cannot serve.
	Refusal string   `codec:"refusal,omitempty"`
	Records []Record `codec:"records,omitempty"`
}

// link is one end of the connection between an agent and its keeper. Sending never
// blocks, so that neither can stall the other. The queue is bounded all the same:
// each message stands for a start, an end or a decision of the cluster's, and a
// game's news waits until the queue is empty.
type link[In, Out any] struct {
	conn net.Conn
	// received is closed when the connection has ended.
	received chan In
	queued   dirty.Signal
	// emptied is raised each time that the queue has been taken for writing.
	emptied dirty.Signal
	closed  chan struct{}
	closing sync.Once
	pumps   sync.WaitGroup

	mu    sync.Mutex
	queue []Out
}

func newLink[In, Out any](conn net.Conn) *link[In, Out] {
	l := &link[In, Out]{conn: conn, received: make(chan In, readAhead), queued: dirty.NewSignal(), emptied: dirty.NewSignal(), closed: make(chan struct{})}
	l.pumps.Go(l.read)
	l.pumps.Go(l.write)
	return l
}

func (l *link[In, Out]) send(message Out) {
	select {
	case <-l.closed:
		return
	default:
	}
	l.mu.Lock()
	l.queue = append(l.queue, message)
	l.mu.Unlock()
	l.queued.Raise()
}

func (l *link[In, Out]) idle() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.queue) == 0
}

// close drops whatever is still queued. The next connection starts from the records.
func (l *link[In, Out]) close() {
	l.closing.Do(func() { close(l.closed) })
	l.conn.Close()
	l.pumps.Wait()
}

func (l *link[In, Out]) read() {
	defer close(l.received)
	bounded := &io.LimitedReader{R: l.conn}
	decoder := structs.Wire.NewDecoder(bufio.NewReader(bounded))
	for {
		var message In
		bounded.N = maxMessageBytes
		if decoder.Decode(&message) != nil {
			return
		}
		select {
		case l.received <- message:
		case <-l.closed:
			return
		}
	}
}

// write leaves it to read to notice that the peer has gone.
func (l *link[In, Out]) write() {
	buffer := bufio.NewWriter(l.conn)
	encoder := structs.Wire.NewEncoder(buffer)
	for buffer.Flush() == nil {
		select {
		case <-l.queued:
		case <-l.closed:
			return
		}
		l.mu.Lock()
		batch := l.queue
		l.queue = nil
		l.mu.Unlock()
		l.emptied.Raise()
		for _, message := range batch {
			if encoder.Encode(message) != nil {
				return
			}
		}
	}
}
