package peering

import (
	"cmp"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// Bounds of messages.
const (
	maxHelloBytes   = 512 << 10
	maxMessageBytes = 2 << 20
	// A batch of exports ends at either of these.
	maxBatch, maxBatchBytes = 512, 256 << 10
)

// message is what goes over a link, after its length. A field may be added, but none may change its meaning.
type message struct {
	// Hello is the first from each side, unless the accepting side has a Refusal.
	Hello   *hello         `codec:"hello,omitempty"`
	Refusal *structs.Error `codec:"refusal,omitempty"`
	// Goodbye says that the peering has been deleted, and from the other side that it has recorded that.
	Goodbye bool              `codec:"goodbye,omitempty"`
	Info    *structs.PeerInfo `codec:"info,omitempty"`
	// Put has each wire.Export encoded apart, so that it is measured before it is decoded.
	Put     [][]byte           `codec:"put,omitempty"`
	Removed []wire.InstanceKey `codec:"removed,omitempty"`
	// Complete follows the first whole list on a link. What was not in it is gone.
	Complete bool `codec:"complete,omitempty"`
	// Ping is the link's age by its sender's clock, and Pong returns that.
	Ping  time.Duration `codec:"ping,omitempty"`
	Pong  time.Duration `codec:"pong,omitempty"`
	Call  *call         `codec:"call,omitempty"`
	Reply *reply        `codec:"reply,omitempty"`
}

type hello struct {
	PeeringID string `codec:"peering_id"`
	// Secret is that of a token which is being used.
	Secret []byte           `codec:"secret,omitempty"`
	Info   structs.PeerInfo `codec:"info"`
}

// conn carries messages. One goroutine may receive, and any send.
type conn struct {
	secured *tls.Conn
	sending sync.Mutex
}

// close sends no alert, which could block.
func (c *conn) close() { c.secured.NetConn().Close() }

func (c *conn) send(m *message) error {
	const lengthBytes = 4
	data, err := structs.Wire.MarshalAfter(make([]byte, lengthBytes), m)
	if err != nil {
		return err
	}
	binary.BigEndian.PutUint32(data, uint32(len(data)-lengthBytes))
	c.sending.Lock()
	defer c.sending.Unlock()
	_ = c.secured.SetWriteDeadline(time.Now().Add(silenceTimeout)) // on a closed connection, the write fails too
	_, err = c.secured.Write(data)
	return err
}

func (c *conn) receive(limit uint32) (*message, error) {
	var length uint32
	_ = c.secured.SetReadDeadline(time.Now().Add(linkTimeout)) // on a closed connection, the read fails too
	if err := binary.Read(c.secured, binary.BigEndian, &length); err != nil {
		return nil, err
	} else if length > limit {
		return nil, fmt.Errorf("it has sent a message of %d bytes; the limit is %d", length, limit)
	}
	_ = c.secured.SetReadDeadline(time.Now().Add(silenceTimeout))
	data, err := io.ReadAll(io.LimitReader(c.secured, int64(length)))
	m := &message{}
	return m, cmp.Or(err, structs.Wire.Unmarshal(data, m))
}
