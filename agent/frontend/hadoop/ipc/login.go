package ipc

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"io"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/ipc/digest"
	"github.com/muster-cluster/muster/rpc/hadooppb"
)

const (
	methodSimple = "SIMPLE"
	methodToken  = "TOKEN"
	realm        = "default"
)

// logIn reads everything that comes before the first call, and sets c.caller.
func (c *conn) logIn(ctx context.Context) error {
	deadline := time.Now().Add(loginTimeout)
	_ = c.peer.SetReadDeadline(deadline)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()

	sasl, err := c.readOpening()
	if err == nil && sasl {
		err = c.negotiate(ctx)
	}
	if err != nil {
		return err
	}
	var claim hadooppb.IpcConnectionContext
	if err := c.expect(ContextCallID, &claim); err != nil {
		return err
	}
	switch user := claim.GetUserInfo().GetEffectiveUser(); {
	case c.caller.Token.Kind() != "":
	case !c.server.takesSimple:
		return unauthorized(errNeedsToken)
	case user == "":
		return unauthorized(AccessDenied.Errorf("the connection has no token and names no user"))
	default:
		c.caller = Caller{User: user}
	}
	return nil
}

func (c *conn) readOpening() (sasl bool, err error) {
	var opening [len(Magic) + 3]byte
	if _, err := io.ReadFull(c.in, opening[:]); err != nil {
		return false, err
	}
	switch version, auth := opening[len(Magic)], opening[len(Magic)+2]; {
	case string(opening[:len(Magic)]) != Magic:
		return false, violation("this port speaks only Hadoop IPC")
	case version != Version:
		return false, &fatalError{hadooppb.RpcResponseHeader_FATAL_VERSION_MISMATCH,
			VersionMismatch.Errorf("the client speaks IPC version %d, and this server %d", version, Version)}
	case auth != AuthNone && auth != AuthSASL:
		return false, violation("unknown authentication protocol %d", auth)
	default:
		return auth == AuthSASL, nil
	}
}

// expect reads the next frame of a login.
func (c *conn) expect(callID int32, into proto.Message) error {
	name := into.ProtoReflect().Descriptor().Name()
	length, err := readLength(c.in, maxLoginFrame)
	if err != nil {
		return err
	}
	header, rest, err := c.readFrame(length)
	if err != nil {
		return err
	}
	if header.GetCallId() != callID {
		return violation("got call ID %d where the login needs %d, an %s", header.GetCallId(), callID, name)
	}
	if err := rest.Next(into); err != nil {
		return violation("read an %s: %v", name, err)
	}
	return nil
}

// negotiate runs SASL. A client that holds any token at all starts it, and
// settles for SIMPLE if none of them is for this address and protocol.
func (c *conn) negotiate(ctx context.Context) error {
	var step hadooppb.RpcSasl
	if err := c.expect(SASLCallID, &step); err != nil {
		return err
	}
	if step.GetState() != hadooppb.RpcSasl_NEGOTIATE {
		return violation("SASL began with %s, not NEGOTIATE", step.GetState())
	}
	nonce := rand.Text()
	c.sendSASL(ctx, c.server.offer(nonce))
	if err := c.expect(SASLCallID, &step); err != nil {
		return err
	}
	if step.GetState() != hadooppb.RpcSasl_INITIATE || len(step.GetAuths()) != 1 {
		return violation("got %s with %d methods where SASL needs INITIATE with one", step.GetState(), len(step.GetAuths()))
	}
	switch method := step.GetAuths()[0].GetMethod(); {
	case method == methodSimple:
		return nil
	case method != methodToken || !c.server.takesTokens:
		return unauthorized(AccessDenied.Errorf("the login method %q was not offered", method))
	}
	caller, proof, err := c.server.checkDigest(ctx, nonce, string(step.GetToken()))
	if err != nil {
		return unauthorized(err)
	}
	c.caller = caller
	c.sendSASL(ctx, &hadooppb.RpcSasl{State: hadooppb.RpcSasl_SUCCESS.Enum(), Token: []byte("rspauth=" + proof)})
	return nil
}

func (c *conn) sendSASL(ctx context.Context, step *hadooppb.RpcSasl) {
	c.send(ctx, encodeReply(&hadooppb.RpcRequestHeader{CallId: new(int32(SASLCallID))}, step))
}

// offer includes SIMPLE even where it will be refused, so that a client without
// a fitting token hears from this server how to get one.
func (s *Server) offer(nonce string) *hadooppb.RpcSasl {
	offer := &hadooppb.RpcSasl{State: hadooppb.RpcSasl_NEGOTIATE.Enum()}
	if s.takesTokens {
		offer.Auths = append(offer.Auths, &hadooppb.SaslAuth{
			Method: new(methodToken), Mechanism: new("DIGEST-MD5"), Protocol: new(""), ServerId: new(realm),
			Challenge: []byte(digest.Challenge(realm, nonce)),
		})
	}
	offer.Auths = append(offer.Auths, &hadooppb.SaslAuth{Method: new(methodSimple), Mechanism: new("")})
	return offer
}

// checkDigest judges the answer to a challenge. The proof is worked out from this
// connection's own nonce, so an answer recorded on another is worthless.
func (s *Server) checkDigest(ctx context.Context, nonce, answer string) (caller Caller, proof string, err error) {
	directives, err := digest.Parse(answer)
	if err != nil {
		return Caller{}, "", InvalidToken.Errorf("read the DIGEST-MD5 answer: %w", err)
	}
	identifier, err := base64.StdEncoding.DecodeString(directives["username"])
	if err != nil {
		return Caller{}, "", InvalidToken.Errorf("read the token's identifier: %w", err)
	}
	password, caller, err := s.cfg.Identify(ctx, identifier)
	if err != nil {
		return Caller{}, "", err
	}
	exchange := digest.Exchange{
		User: directives["username"], Password: base64.StdEncoding.EncodeToString(password),
		Realm: realm, URI: "/" + realm, Nonce: nonce, ClientNonce: directives["cnonce"],
	}
	if len(password) == 0 || subtle.ConstantTimeCompare([]byte(exchange.ClientProof()), []byte(directives["response"])) != 1 {
		return Caller{}, "", InvalidToken.Errorf("the token's password is wrong; it was altered, or is another cluster's")
	}
	return caller, exchange.ServerProof(), nil
}
