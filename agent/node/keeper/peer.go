package keeper

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"
)

// timeout is how long a keeper has to greet its agent, and an ephemeral one to exit.
const timeout = 30 * time.Second

var errHungUp = errors.New("it hung up")

// peer is an agent's connection to one keeper.
type peer struct {
	link *link[Update, request]
	// live holds its containers, as it last told of them.
	live map[string]Record
	// exited yields the end of an ephemeral keeper, and is nil for any other.
	exited <-chan error
}

// connect meets the keeper of the store's build, which it starts if there is none.
func connect(ctx context.Context, store Store, ephemeral bool, greeting hello) (*peer, error) {
	if !ephemeral {
		if conn, err := dial(store); err == nil {
			// One that hangs up was just exiting for want of work.
			if p, err := meet(ctx, conn, nil, greeting); !errors.Is(err, errHungUp) {
				return p, err
			}
		}
	}
	conn, exited, err := spawn(store, ephemeral)
	if err != nil {
		return nil, err
	}
	if !ephemeral {
		exited = nil
	}
	p, err := meet(ctx, conn, exited, greeting)
	if errors.Is(err, errHungUp) {
		err = fmt.Errorf("%w; see %s", err, store.path(logName))
	}
	return p, err
}

// visit meets another build's keeper. It returns nil once it is certain that that is dead.
func visit(ctx context.Context, store Store) (*peer, error) {
	if conn, err := dial(store); err == nil {
		if p, err := meet(ctx, conn, nil, hello{}); !errors.Is(err, errHungUp) {
			return p, err
		}
	}
	lock, err := store.lock(ctx)
	if err != nil {
		return nil, err
	}
	_ = os.Remove(store.path(store.socketName())) // it is there only if the keeper was killed
	return nil, errors.Join(os.Remove(lock.Path()), lock.Close())
}

// meet exchanges greetings.
func meet(ctx context.Context, conn net.Conn, exited <-chan error, greeting hello) (*peer, error) {
	p := &peer{link: newLink[Update, request](conn), live: map[string]Record{}, exited: exited}
	p.link.send(request{Hello: &greeting})
	var err error
	select {
	case reply, open := <-p.link.received:
		switch {
		case !open:
			err = errHungUp
		case reply.Refusal != "":
			err = errors.New(reply.Refusal)
		case reply.Version != protocolVersion:
			err = fmt.Errorf("it speaks version %d and this agent %d; empty the node with the muster that started it", reply.Version, protocolVersion)
		default:
			p.note(reply)
			return p, nil
		}
	case <-time.After(timeout):
		err = fmt.Errorf("it has not answered in %s", timeout)
	case <-ctx.Done():
		err = ctx.Err()
	}
	_ = p.close() // the first failure is the one to report
	return nil, err
}

func (p *peer) note(update Update) {
	for _, record := range update.Records {
		if record.Ended() {
			delete(p.live, record.Identity.ID)
		} else {
			p.live[record.Identity.ID] = record
		}
	}
}

func (p *peer) close() error {
	p.link.close()
	if p.exited == nil {
		return nil
	}
	select {
	case err := <-p.exited:
		if err != nil {
			return fmt.Errorf("the keeper failed: %w", err)
		}
		return nil
	case <-time.After(timeout):
		return fmt.Errorf("the keeper has not exited in %s", timeout)
	}
}
