package peering

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/muster-cluster/muster/structs"
)

const (
	// maxCalls bounds those that one side of a link has open.
	maxCalls = 1024
	// maxCallBytes bounds a claim's request, which the peer holds while it works.
	maxCallBytes = 64 << 10
	// callTimeout is how long a peer has to answer. It is given half of that to look for a server.
	callTimeout = 10 * time.Second
)

// call asks a peer about claims. It has one of Claim, Settle and Release.
type call struct {
	ID uint64 `codec:"id"`
	// Claim is a wire.ClaimRequest, whose Call names the attempt. It is decoded strictly, so that an older peer refuses what it would not honour.
	Claim []byte `codec:"claim,omitempty"`
	// Fleets are those in which the caller may claim.
	Fleets []string `codec:"fleets,omitempty"`
	// Attempt, without a Claim, asks what became of one. It takes no new server.
	Attempt string `codec:"attempt,omitempty"`
	// Settle asks which of some attempts hold no claim.
	Settle  []string `codec:"settle,omitempty"`
	Release string   `codec:"release,omitempty"`
}

type reply struct {
	ID     uint64              `codec:"id"`
	Server *structs.GameServer `codec:"server,omitempty"`
	// Refused has the attempts that hold no claim and never will, since the peer has that in its log. Why is for a claim.
	Refused []string `codec:"refused,omitempty"`
	Why     string   `codec:"why,omitempty"`
	Stood   bool     `codec:"stood,omitempty"`
	// Failure leaves the outcome unknown.
	Failure string `codec:"failure,omitempty"`
}

// calls are those that are open on a link.
type calls struct {
	// asked and served each hold a place for every call. The second is larger, since a place is kept until the reply has gone.
	asked, served chan struct{}

	mu      *sync.Mutex
	waiting map[uint64]chan *reply
}

func newCalls() calls {
	return calls{asked: make(chan struct{}, maxCalls), served: make(chan struct{}, 2*maxCalls), mu: new(sync.Mutex), waiting: map[uint64]chan *reply{}}
}

func (c calls) expect(id uint64, answer chan *reply) (forget func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting[id] = answer
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.waiting, id)
	}
}

func (c calls) deliver(r *reply) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if answer := c.waiting[r.ID]; answer != nil {
		delete(c.waiting, r.ID)
		answer <- r
	}
}

// ask fails whenever it is not known what the peer has done.
func (k *link) ask(ctx context.Context, c call) (*reply, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	select {
	case k.calls.asked <- struct{}{}:
		defer func() { <-k.calls.asked }()
	case <-ctx.Done():
		return nil, fmt.Errorf("%d calls to it are open", maxCalls)
	}
	answer := make(chan *reply, 1)
	c.ID = k.lastCall.Add(1)
	defer k.calls.expect(c.ID, answer)()
	if err := k.send(&message{Call: &c}); err != nil {
		return nil, errors.New("the link to it has broken")
	}
	select {
	case r := <-answer:
		if r.Failure != "" {
			return nil, fmt.Errorf("%.500s", r.Failure)
		}
		return r, nil
	case <-k.ctx.Done():
		return nil, errors.New("the link to it has broken")
	case <-ctx.Done():
		return nil, errors.New("it has not answered in time")
	}
}

// serveCall does not block. A call beyond the limit goes unanswered, which its caller takes as unknown.
func (k *link) serveCall(c *call) {
	if len(c.Claim) > maxCallBytes || len(c.Settle) > maxBatch || len(c.Fleets) > structs.MaxExportedServices {
		return
	}
	select {
	case k.calls.served <- struct{}{}:
	default:
		return
	}
	k.group.Go(func() error {
		ctx, cancel := context.WithTimeout(k.ctx, callTimeout)
		defer cancel()
		r, err := k.answer(ctx, c)
		if r.ID = c.ID; err != nil {
			r = reply{ID: c.ID, Failure: err.Error()}
		}
		defer func() { <-k.calls.served }()
		return k.send(&message{Reply: &r})
	})
}
