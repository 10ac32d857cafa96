package rpc

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"

	"github.com/muster-cluster/muster/internal/connlimit"
	"github.com/muster-cluster/muster/rpc/keys"
)

// NewMux takes over the server port, and splits it by each connection's first byte.
// With keys that byte comes inside mutual TLS; id is nil on an open cluster. The
// sub-listeners give advertise as their address.
func NewMux(listener net.Listener, advertise net.Addr, id *keys.Identity) *Mux {
	return newMux(listener, advertise, func(ctx context.Context, conn net.Conn) (net.Conn, Protocol, error) {
		mayVote := true
		if id != nil {
			keyed, err := id.Accept(ctx, conn)
			if err != nil {
				return conn, 0, err
			}
			conn, mayVote = keyed, keyed.Peer.Server
		}
		var first [1]byte
		_, err := io.ReadFull(conn, first[:])
		if Protocol(first[0]) == ProtocolRaft && !mayVote {
			err = errors.New("only servers take part in Raft")
		}
		if err == nil {
			connlimit.Of(conn.LocalAddr()).Keep()
		}
		return conn, Protocol(first[0]), err
	}, ProtocolRaft, ProtocolGRPC)
}

// Dial connects to a server's port for one protocol. id is nil on an open cluster.
func Dial(ctx context.Context, address string, p Protocol, id *keys.Identity) (conn net.Conn, err error) {
	if id != nil {
		conn, err = id.Dial(ctx, address)
	} else {
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	if err != nil {
		return nil, err
	}
	if _, err := conn.Write([]byte{byte(p)}); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// NewHTTPSMux takes over the HTTPS port, and splits it into HTTP and gRPC. A gRPC
// client offers only HTTP/2 in its handshake, and any other offers HTTP/1.1 too.
func NewHTTPSMux(listener net.Listener, id *keys.Identity) *Mux {
	conf := &tls.Config{
		MinVersion: tls.VersionTLS13, GetCertificate: id.Certificate, NextProtos: []string{"http/1.1", "h2"},
		SessionTicketsDisabled: true, // a resumed session would keep a retired generation's certificate
	}
	return newMux(listener, listener.Addr(), func(ctx context.Context, conn net.Conn) (net.Conn, Protocol, error) {
		secured := tls.Server(conn, conf)
		err := secured.HandshakeContext(ctx)
		if secured.ConnectionState().NegotiatedProtocol == "h2" {
			return secured, ProtocolGRPC, err
		}
		return secured, ProtocolHTTP, err
	}, ProtocolHTTP, ProtocolGRPC)
}
