//go:build soak

package machine

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestTheProductionPageOnFourMachines(t *testing.T) {
	network := NewNetwork(t)
	var machines []*Machine
	for i := 1; i <= 4; i++ {
		machines = append(machines, network.Add(fmt.Sprint("host-", i), fmt.Sprint("10.0.0.", i)))
	}
	Boot(machines...)
	r := NewReader(t, network.Operator.Prefix(), "PATH="+PathWith(network.SSHDir))
	r.Follow("production.md")
	r.Step(`muster status web | grep -o 'http=[^ ]*' | cut -d= -f2 | xargs curl -sS`, strings.Repeat("Hello from\n", 3), false)

	// The page's way to retire a machine. Its agent must stay stopped.
	worker := machines[3]
	worker.Upload("keys", r.Home+"/keys/admin.token")
	worker.Run("MUSTER_TOKEN_FILE=keys/admin.token muster leave; systemctl disable muster")
	Eventually(t, "the unit to end", func() error { return Equal(worker.Try("systemctl is-active muster").Stdout, "inactive\n") })
	Eventually(t, "its processes to end", func() error { return Equal(worker.Try("pgrep -a muster").Stdout, "") })
	r.Step("muster status web", "3 of 3 ready", true)
}
