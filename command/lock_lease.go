package command

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/rpc"
)

// A renewal that succeeds shows that the session lived when it was sent. Nobody else
// gets the lock until leaseTerm after that, so all times count from the sending.
const (
	leaseTerm  = 15 * time.Second
	renewEvery = time.Second
	// stopAfter leaves room for an election, and killAfter for clocks that differ between servers.
	stopAfter = 8 * time.Second
	killAfter = 13 * time.Second
)

// lease is a session that is kept alive, and what this process can know of it.
type lease struct {
	session string
	// valid ends when the holder must begin to stop, and over is closed when it must have.
	valid context.Context
	lose  context.CancelCauseFunc
	over  chan struct{}
	close func()
}

func openLease(ctx context.Context, client *api.Client, spec api.SessionSpec) (*lease, error) {
	sent := time.Now()
	session, err := client.CreateSession(ctx, spec)
	if err != nil {
		return nil, err
	}
	l := &lease{session: session, over: make(chan struct{})}
	l.valid, l.lose = context.WithCancelCause(context.Background())
	stop := time.AfterFunc(stopAfter-time.Since(sent), func() { l.lose(fmt.Errorf("the session could not be renewed for %s", stopAfter)) })
	kill := time.AfterFunc(killAfter-time.Since(sent), func() { close(l.over) })

	var renewing sync.WaitGroup
	renewing.Go(func() {
		for rpc.Sleep(l.valid, renewEvery) {
			sent := time.Now()
			switch err := client.RenewSession(l.valid, session); {
			case err == nil && stop.Stop() && kill.Stop():
				stop.Reset(stopAfter - time.Since(sent))
				kill.Reset(killAfter - time.Since(sent))
			case api.CodeOf(err) == api.NotFound:
				l.lose(errors.New("the session has ended"))
			}
		}
	})
	l.close = func() {
		l.lose(nil)
		renewing.Wait()
		stop.Stop()
		kill.Stop()
	}
	return l, nil
}
