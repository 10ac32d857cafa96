//go:build root

package e2e

import (
	"cmp"
	"encoding/json"
	"net"
	"slices"
	"strconv"
	"testing"

	"github.com/muster-cluster/muster/api"
)

func TestNodeThatIsCutOffIsReplacedAndItsSurplusRemoved(t *testing.T) {
	t.Parallel()
	network := newLAN(t)
	boot := func(h *host, options ...option) *agent {
		on := func(a *agent) { a.Address, a.ClientAddress = h.Address, "127.0.0.1" }
		return newAgent(t, append(options, on, withPrefix(h.prefix()...), withFlags("-insecure", "-work"))...).start()
	}
	near, far := network.addHost("10.77.0.1"), network.addHost("10.77.0.2")
	server := boot(near, withFlags("-server", "-bootstrap-expect=1"))
	client := boot(far, joining(server))
	await := func(what string, want map[string][]api.Phase) (containers []api.Container) {
		t.Helper()
		eventually(t, what, func() error {
			var status struct{ Containers []api.Container }
			err, got := json.Unmarshal([]byte(server.muster("status", "-json", "web")), &status), map[string][]api.Phase{}
			for _, c := range status.Containers {
				got[c.Node] = append(got[c.Node], c.Phase)
			}
			containers = status.Containers
			return cmp.Or(err, equal(got, want))
		})
		return containers
	}
	// A static port takes one container to each node, and so waits for both.
	server.muster("apply", writeWorkload(t, `fleet "pin" {
  count   = 2
  command = %s
  port "only" { static = 8080 }
}`, idleStandIn.hcl()))
	server.muster("apply", webFleet(t, webStandIn, "1", "count = 2", `spread = "node"`, `lost_after = "1s"`))
	const running = api.PhaseRunning
	before := await("one on each", map[string][]api.Phase{server.Name: {running}, client.Name: {running}})

	network.ip("link set %s down", far.Port)
	await("a replacement", map[string][]api.Phase{server.Name: {running, running}, client.Name: {api.PhaseUnknown}})
	cutOff := before[slices.IndexFunc(before, func(c api.Container) bool { return c.Node == client.Name })]
	must(t, far.inside(func() error { return dialContainer(cutOff) }))
	// No port is granted twice, neither while the node is away nor when it returns.
	server.muster("scale", "pin", "3")
	eventually(t, "the reason", func() error { return contains(server.muster("why", "pin"), "1 node silent") })

	network.ip("link set %s up", far.Port)
	await("the surplus to go", map[string][]api.Phase{server.Name: {running, running}, client.Name: {api.PhaseStopped}})
	eventually(t, "the reason", func() error { return contains(server.muster("why", "pin"), "2 nodes with the static port taken") })

	// Only a person's word makes a container lost.
	network.ip("link set %s down", far.Port)
	eventually(t, "silence", func() error { return contains(server.muster("status", "pin"), "its node is silent") })
	server.muster("drain", "-deadline", "0s", client.Name)
	must(t, contains(server.muster("status", "pin"), " lost "))
}

func dialContainer(c api.Container) error {
	conn, err := net.Dial("tcp", net.JoinHostPort(c.Address, strconv.Itoa(c.Ports["http"])))
	if err == nil {
		conn.Close()
	}
	return err
}
