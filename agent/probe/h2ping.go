package probe

import (
	"context"
	"crypto/tls"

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
	conn, err := dial(ctx, p.Address, secure)
	if err != nil {
		return failure(action, err)
	}
	defer conn.Close()
	client, err := new(http2.Transport).NewClientConn(conn)
	if err == nil {
		err = client.Ping(ctx)
	}
	if err != nil {
		return failure(action, err)
	}
	return newResult(structs.Passing, action, "Success")
}
