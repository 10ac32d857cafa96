package probe

import (
	"context"
	"crypto/tls"
	"net"

	"github.com/muster-cluster/muster/structs"
)

// TCP passes if Address accepts a connection and, unless TLS is nil, completes a handshake.
type TCP struct {
	Address string
	TLS     *tls.Config
	Dial    Dialer
}

// Try implements Probe.
func (p TCP) Try(ctx context.Context) Result {
	action := "TCP connect " + p.Address
	conn, err := p.Dial.dial(ctx, p.Address, p.TLS)
	if err != nil {
		return failure(action, err)
	}
	conn.Close()
	return newResult(structs.Passing, action, "Success")
}

// Dialer makes a probe's connections. Nil does that in the usual way.
type Dialer func(ctx context.Context, network, address string) (net.Conn, error)

func (d Dialer) dial(ctx context.Context, address string, secure *tls.Config) (net.Conn, error) {
	switch {
	case d == nil && secure != nil:
		return (&tls.Dialer{Config: secure}).DialContext(ctx, "tcp", address)
	case d == nil:
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	conn, err := d(ctx, "tcp", address)
	if err != nil || secure == nil {
		return conn, err
	}
	secured := tls.Client(conn, secure)
	if err := secured.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return secured, nil
}
