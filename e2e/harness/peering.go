package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/e2e/harness/relay"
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

// WAN is a slow link between two regions.
type WAN struct {
	Address string
	relay.Link
}

// StartWAN passes on each of a listener's connections, until the test ends. The delay is that of one way.
func StartWAN(t testing.TB, listener net.Listener, delay time.Duration, dial func() (net.Conn, error)) *WAN {
	w := &WAN{Address: listener.Addr().String(), Link: relay.Link{Delay: relay.Fixed(delay)}}
	var carrying sync.WaitGroup
	t.Cleanup(carrying.Wait)
	carrying.Go(func() { w.Streams(t.Context(), listener, dial) })
	return w
}
