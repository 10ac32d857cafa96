package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster-cluster/muster/api"
)

// InRegion names an agent's datacenter. Peer uses that as the cluster's name.
func InRegion(name string) Option { return WithFlags("-datacenter", name) }

// Region returns the name that InRegion has given.
func (a *Agent) Region() string { return a.Flags[slices.Index(a.Flags, "-datacenter")+1] }

// Peer has one cluster dial another, and waits until both are active. flags are for the token.
func Peer(acceptor, dialer *Agent, flags ...string) {
	acceptor.T.Helper()
	token := acceptor.Muster(append([]string{"peering", "generate-token", dialer.Region()}, flags...)...)
	dialer.Muster("peering", "establish", acceptor.Region(), WriteFile(dialer.T, "token", token))
	acceptor.AwaitPeering(dialer.Region(), api.PeeringActive)
	dialer.AwaitPeering(acceptor.Region(), api.PeeringActive)
}

// AwaitPeering waits for a state, and for an active peering's link.
func (a *Agent) AwaitPeering(name string, state api.PeeringState) {
	a.T.Helper()
	Eventually(a.T, fmt.Sprintf("peering %s of %s to be %s", name, a.Name, state), func() error {
		var all []api.Peering
		listed := a.Try("peering", "list", "-json")
		_ = json.Unmarshal([]byte(listed.Stdout), &all)
		if !slices.ContainsFunc(all, func(p api.Peering) bool {
			return p.Name == name && p.State == state && (state != api.PeeringActive || p.StreamStatus.Connected)
		}) {
			return errors.New(listed.String())
		}
		return nil
	})
}

// WAN carries TCP with a delay, since not every kernel has netem. While a direction is cut, its bytes wait, as they would in a kernel.
type WAN struct {
	Address string
	// Forth is from the side that dials, and Back to it.
	Forth, Back Gate
}

// Gate is open at first.
type Gate struct{ isCut atomic.Bool }

func (g *Gate) Cut()  { g.isCut.Store(true) }
func (g *Gate) Heal() { g.isCut.Store(false) }

// StartWAN passes on each of a listener's connections, until the test ends. The delay is that of one way.
func StartWAN(t testing.TB, listener net.Listener, delay time.Duration, dial func() (net.Conn, error)) *WAN {
	w := &WAN{Address: listener.Addr().String()}
	var carrying sync.WaitGroup
	t.Cleanup(carrying.Wait)
	context.AfterFunc(t.Context(), func() { listener.Close() })
	carrying.Go(func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := dial()
			if err != nil {
				near.Close()
				continue
			}
			context.AfterFunc(t.Context(), func() { near.Close(); far.Close() })
			carrying.Go(func() { w.Forth.carry(t.Context(), far, near, delay) })
			carrying.Go(func() { w.Back.carry(t.Context(), near, far, delay) })
		}
	})
	return w
}

func (g *Gate) carry(ctx context.Context, to, from net.Conn, delay time.Duration) {
	type piece struct {
		data []byte
		due  time.Time
	}
	pieces := make(chan piece, 1024)
	go func() { // it ends when the connection is closed
		defer close(pieces)
		for buffer := make([]byte, 32<<10); ; {
			n, err := from.Read(buffer)
			if pieces <- (piece{slices.Clone(buffer[:n]), time.Now().Add(delay)}); err != nil {
				return
			}
		}
	}()
	defer to.Close()
	for p := range pieces {
		for time.Sleep(time.Until(p.due)); g.isCut.Load() && ctx.Err() == nil; {
			time.Sleep(10 * time.Millisecond)
		}
		_, _ = to.Write(p.data) // the other direction's read fails too
	}
}
