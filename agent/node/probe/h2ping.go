package probe

import (
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"net"

	"golang.org/x/net/http2"

	"github.com/muster-cluster/muster/structs"
)

// H2Ping passes if Address answers an HTTP/2 ping.
type H2Ping struct {
	Address string
	// TLS is nil for plain text.
	TLS *tls.Config
}

// Try implements Probe.
func (p H2Ping) Try(ctx context.Context) Result {
	action, secure := "HTTP/2 ping "+p.Address, p.TLS.Clone()
	if secure != nil {
		secure.NextProtos = []string{http2.NextProtoTLS}
	}
	conn, err := Dialer(nil).dial(ctx, p.Address, secure)
	if err != nil {
		return failure(action, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err := ping(conn); err != nil {
		return failure(action, cmp.Or(ctx.Err(), err))
	}
	return newResult(structs.Passing, action, "Success")
}

func ping(conn net.Conn) error {
	framer := http2.NewFramer(conn, conn)
	framer.SetMaxReadFrameSize(maxHeaderBytes)
	_, err := io.WriteString(conn, http2.ClientPreface)
	for err = cmp.Or(err, framer.WriteSettings(), framer.WritePing(false, [8]byte{})); err == nil; {
		var frame http2.Frame
		frame, err = framer.ReadFrame()
		if pong, ok := frame.(*http2.PingFrame); ok && pong.IsAck() {
			break
		}
	}
	return err
}
