//go:build root

package cluster

import (
	"cmp"
	"encoding/json"
	"net"
	"slices"
	"strconv"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestNodeThatIsCutOffIsReplacedAndItsSurplusRemoved(t *testing.T) {
	t.Parallel()
	network := NewLAN(t)
	boot := func(h *Host, options ...Option) *Agent {
		on := func(a *Agent) { a.Address, a.ClientAddress = h.Address, "127.0.0.1" }
		return NewAgent(t, append(options, on, WithPrefix(h.Prefix()...), WithFlags("-insecure", "-work"))...).Start()
	}
	near, far := network.AddHost("10.77.0.1"), network.AddHost("10.77.0.2")
	server := boot(near, WithFlags("-server", "-bootstrap-expect=1"))
	client := boot(far, Joining(server))
	await := func(what string, want map[string][]api.Phase) (containers []api.Container) {
		t.Helper()
		Eventually(t, what, func() error {
			var status struct{ Containers []api.Container }
			err, got := json.Unmarshal([]byte(server.Muster("status", "-json", "web")), &status), map[string][]api.Phase{}
			for _, c := range status.Containers {
				got[c.Node] = append(got[c.Node], c.Phase)
			}
			containers = status.Containers
			return cmp.Or(err, Equal(got, want))
		})
		return containers
	}
	// A static port takes one container to each node, and so waits for both.
	server.Muster("apply", WriteWorkload(t, `fleet "pin" {
  count   = 2
  command = %s
  port "only" { static = 8080 }
}`, IdleStandIn.HCL()))
	server.Muster("apply", WebFleet(t, WebStandIn, "1", "count = 2", `spread = "node"`, `lost_after = "1s"`))
	const running = api.PhaseRunning
	before := await("one on each", map[string][]api.Phase{server.Name: {running}, client.Name: {running}})

	network.IP("link set %s down", far.Port)
	await("a replacement", map[string][]api.Phase{server.Name: {running, running}, client.Name: {api.PhaseUnknown}})
	cutOff := before[slices.IndexFunc(before, func(c api.Container) bool { return c.Node == client.Name })]
	Must(t, far.Inside(func() error { return dialContainer(cutOff) }))
	// No port is granted twice, neither while the node is away nor when it returns.
	server.Muster("scale", "pin", "3")
	Eventually(t, "the reason", func() error { return Contains(server.Muster("why", "pin"), "1 node silent") })

	network.IP("link set %s up", far.Port)
	await("the surplus to go", map[string][]api.Phase{server.Name: {running, running}, client.Name: {api.PhaseStopped}})
	Eventually(t, "the reason", func() error { return Contains(server.Muster("why", "pin"), "2 nodes with the static port taken") })

	// Only a person's word makes a container lost.
	network.IP("link set %s down", far.Port)
	Eventually(t, "silence", func() error { return Contains(server.Muster("status", "pin"), "its node is silent") })
	server.Muster("drain", "-deadline", "0s", client.Name)
	Must(t, Contains(server.Muster("status", "pin"), " lost "))
}

func dialContainer(c api.Container) error {
	conn, err := net.Dial("tcp", net.JoinHostPort(c.Address, strconv.Itoa(c.Ports["http"])))
	if err == nil {
		conn.Close()
	}
	return err
}
