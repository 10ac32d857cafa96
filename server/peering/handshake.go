package peering

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/connlimit"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// tlsConfig shows a key and demands one. Each side knows the other by its key alone, so the certificates mean nothing else.
func tlsConfig(key ed25519.PrivateKey) (*tls.Config, error) {
	blank := &x509.Certificate{}
	der, err := x509.CreateCertificate(rand.Reader, blank, blank, key.Public(), key)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}},
		ClientAuth: tls.RequireAnyClientCert, InsecureSkipVerify: true, SessionTicketsDisabled: true,
	}, err
}

// keyIn returns the one that the other side has proved to hold, or nil if that is of another kind.
func keyIn(state tls.ConnectionState) ed25519.PublicKey {
	key, _ := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey)
	return key
}

// dial returns once the peer has said hello. Only a refusal of the peer's has a kind.
func (l *Leader) dial(ctx context.Context, address string, p *structs.Peering, key ed25519.PrivateKey, secret []byte) (*conn, structs.PeerInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, linkTimeout)
	defer cancel()
	config, err := tlsConfig(key)
	if err != nil {
		return nil, structs.PeerInfo{}, err
	}
	config.ServerName = p.PeerID
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if !bytes.Equal(keyIn(state), p.PeerKey) {
			return errors.New("it does not hold the peering's key")
		}
		return nil
	}
	raw, err := rpc.Dial(ctx, address, rpc.ProtocolPeering, nil)
	if err != nil {
		return nil, structs.PeerInfo{}, err
	}
	defer context.AfterFunc(ctx, func() { raw.Close() })()
	c := &conn{secured: tls.Client(raw, config)}
	var answer *message
	if err = c.send(&message{Hello: &hello{PeeringID: p.ID, Secret: secret, Info: l.infoFor(l.FSM.State(), p)}}); err == nil {
		answer, err = c.receive(maxHelloBytes)
	}
	switch {
	case err != nil:
		err = fmt.Errorf("%s: %s", address, describe(ctx, err))
	case answer.Refusal != nil:
		err = structs.Errorf(structs.Conflict, "%.500s", answer.Refusal.Message)
	case answer.Hello == nil || len(answer.Hello.Info.Addresses) == 0 || answer.Hello.Info.Validate() != nil:
		err = fmt.Errorf("%s: its hello is not valid", address)
	default:
		return c, answer.Hello.Info, nil
	}
	c.close()
	return nil, structs.PeerInfo{}, err
}

// describe puts a connection's failure in an operator's words.
func describe(ctx context.Context, err error) string {
	switch op, _ := errors.AsType[*net.OpError](err); {
	case ctx.Err() != nil || errors.Is(err, os.ErrDeadlineExceeded):
		return "it has not answered in time"
	case op != nil && op.Op == "remote error":
		return "it does not know this peering, which may have been deleted there"
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return "it has hung up, as a server does that has no leader or no peering"
	}
	return err.Error()
}

// Accept serves a peer's connection until that or the term ends.
func (l *Leader) Accept(raw net.Conn) {
	defer raw.Close()
	defer context.AfterFunc(l.Ctx, func() { raw.Close() })()
	slow := time.AfterFunc(linkTimeout, func() { raw.Close() })
	defer slow.Stop()
	var p *structs.Peering
	c := &conn{secured: tls.Server(raw, &tls.Config{MinVersion: tls.VersionTLS13, GetConfigForClient: func(h *tls.ClientHelloInfo) (*tls.Config, error) {
		if p = l.FSM.State().PeeringByID(h.ServerName); p == nil || p.Dials {
			return nil, errors.New("no such peering")
		}
		key, err := l.keyOf(p)
		if err != nil {
			return nil, err
		}
		return tlsConfig(key)
	}})}
	first, err := c.receive(maxHelloBytes)
	if err != nil || first.Hello == nil {
		return
	}
	if err := l.admit(p, first.Hello, keyIn(c.secured.ConnectionState())); err != nil {
		if structs.CodeOf(err) != structs.Internal {
			_ = c.send(&message{Refusal: structs.AsError(err)}) // it is closed either way
		}
		return
	}
	slow.Stop()
	connlimit.Of(raw.LocalAddr()).Keep()
	if c.send(&message{Hello: &hello{PeeringID: p.ID, Info: l.infoFor(l.FSM.State(), p)}}) == nil && len(first.Hello.Secret) == 0 {
		l.runLink(p, c)
	}
}

// admit lets in the holder of the peer's key, or of the token.
func (l *Leader) admit(p *structs.Peering, h *hello, key ed25519.PublicKey) error {
	switch {
	case len(key) > 0 && len(h.Secret) == 0 && bytes.Equal(key, p.PeerKey):
		return nil
	case len(h.Secret) == 0:
		return structs.Errorf(structs.Denied, "it no longer takes this cluster's key for the peering; establish it again, with a new token")
	case len(key) == 0 || !structs.IsUUID(h.PeeringID) || subtle.ConstantTimeCompare(hashOf(h.Secret), p.TokenHash) != 1:
		return fsm.ErrUsedToken
	}
	if err := h.Info.Validate(); err != nil {
		return err
	}
	_, err := consensus.Decide(l.Ctx, l.Term, fsm.AcceptPeer, &wire.PeeringAcceptance{ID: p.ID, TokenHash: p.TokenHash, PeerID: h.PeeringID, PeerKey: key, Remote: h.Info})
	return err
}
