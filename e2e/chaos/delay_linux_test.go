//go:build root

package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/rpc"
)

const relayPort = 18300

// delayServerPort has all that goes to and from the servers' port pass through a relay, since not every kernel has netem.
// The connections that are open are reset, so that they are made again through it.
func delayServerPort(n *nemesis) *blow {
	most := Pick(n.random, 20*time.Millisecond, 100*time.Millisecond, 400*time.Millisecond)
	ctx, stop := context.WithCancel(n.t.Context())
	var relays sync.WaitGroup
	n.t.Cleanup(relays.Wait)
	servers := without(n.machines, n.clients()...)
	for _, m := range servers {
		var listener net.Listener
		Must(n.t, m.host.Inside(func() (err error) {
			listener, err = net.Listen("tcp", fmt.Sprint(m.Address, ":", relayPort))
			return err
		}))
		context.AfterFunc(ctx, func() { listener.Close() })
		relays.Go(func() {
			for from, err := listener.Accept(); err == nil; from, err = listener.Accept() {
				relays.Go(func() { m.relay(ctx, from, most) })
			}
		})
		m.nft(fmt.Sprintf(`table ip delay {
			chain relayed {
				type nat hook prerouting priority -100
				iif eth0 tcp dport 8300 tcp flags syn redirect to :%d
			}
			chain direct {
				type filter hook input priority 0
				iif eth0 tcp dport 8300 reject with tcp reset
			}
		}`, relayPort))
	}
	return &blow{victims: servers, heal: func() {
		stop()
		relays.Wait()
		for _, m := range servers {
			m.nft("delete table ip delay")
		}
	}}
}

func (m *machine) relay(ctx context.Context, from net.Conn, most time.Duration) {
	defer from.Close()
	var to net.Conn
	if m.host.Inside(func() (err error) { to, err = net.Dial("tcp", m.Address+":8300"); return err }) != nil {
		return
	}
	ctx, hangUp := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { from.Close(); to.Close() })
	var copies sync.WaitGroup
	copies.Go(func() { defer hangUp(); copyLate(ctx, to, from, most) })
	copies.Go(func() { defer hangUp(); copyLate(ctx, from, to, most) })
	copies.Wait()
}

// copyLate holds each piece back for a random time, and keeps their order.
func copyLate(ctx context.Context, to, from net.Conn, most time.Duration) {
	type piece struct {
		data []byte
		due  time.Time
	}
	pieces := make(chan piece, 64)
	go func() { // it ends when the connection is closed
		defer close(pieces)
		for buffer := make([]byte, 32<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			select {
			case pieces <- piece{slices.Clone(buffer[:n]), time.Now().Add(rand.N(most))}:
			case <-ctx.Done():
				return
			}
		}
	}()
	for p := range pieces {
		if !rpc.Sleep(ctx, time.Until(p.due)) {
			return
		}
		if _, err := to.Write(p.data); err != nil {
			return
		}
	}
}
