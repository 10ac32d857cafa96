//go:build root

package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/e2e/harness/relay"
)

const relayPort = 18300

// delayServerPort has all that goes to and from the servers' port pass through a relay.
// The connections that are open are reset, so that they are made again through it.
func delayServerPort(n *nemesis) *blow {
	most := Pick(n.random, 20*time.Millisecond, 100*time.Millisecond, 400*time.Millisecond)
	link := &relay.Link{Delay: func() time.Duration { return rand.N(most) }}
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
		relays.Go(func() {
			link.Streams(ctx, listener, func() (to net.Conn, _ error) {
				err := m.host.Inside(func() (err error) { to, err = net.Dial("tcp", m.Address+":8300"); return err })
				return to, err
			})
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
