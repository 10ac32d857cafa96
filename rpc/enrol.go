package rpc

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/muster-cluster/muster/rpc/keys"
	"github.com/muster-cluster/muster/structs"
)

// enrolPause is the mean pause before a broken enrolment is opened again.
const enrolPause = 200 * time.Millisecond

// UseKeys has the client prove an identity, and call only holders of the server key. Call it before any other method.
func (c *Client) UseKeys(id *keys.Identity) { c.pool.keys, c.peer = id, id.Peer() }

// asSelf returns the context of a call to this agent's own server.
func (c *Client) asSelf(ctx context.Context) context.Context {
	if c.pool.keys == nil {
		return ctx
	}
	return context.WithValue(ctx, peerKey{}, c.peer)
}

// Enrolment returns the part of an agent that enrols it with each leader and renews
// its HTTPS certificate. The part fails only if the cluster refuses the node. Until
// it first succeeds, the client's other calls wait for it as they would for a leader.
func (c *Client) Enrolment(self structs.Member, log *slog.Logger) (run func(context.Context) error) {
	c.enrolling.Store(!c.peer.Server)
	return func(ctx context.Context) error {
		defer c.enrolling.Store(false)
		for {
			err := Enrol.Follow(ctx, c, &self, func(certificate []byte) error {
				if c.enrolling.Store(false); len(certificate) == 0 {
					return nil
				}
				return c.pool.keys.SetCertificate(certificate)
			})
			switch structs.CodeOf(err) {
			case structs.Denied, structs.Conflict, structs.Invalid:
				return err
			}
			if !Sleep(ctx, enrolPause/2+rand.N(enrolPause)) {
				return nil
			}
			log.Debug("enrolling again", "cause", err)
		}
	}
}
