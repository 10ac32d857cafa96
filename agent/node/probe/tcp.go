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
}

// Try implements Probe.
func (p TCP) Try(ctx context.Context) Result {
	action := "TCP connect " + p.Address
	conn, err := dial(ctx, p.Address, p.TLS)
	if err != nil {
		return failure(action, err)
	}
	conn.Close()
	return newResult(structs.Passing, action, "Success")
}

func dial(ctx context.Context, address string, secure *tls.Config) (net.Conn, error) {
	if secure != nil {
		return (&tls.Dialer{Config: secure}).DialContext(ctx, "tcp", address)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}
