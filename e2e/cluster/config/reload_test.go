package config

import (
	"cmp"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/muster-cluster/muster/api"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestWorkIsPlacedByTheMetadataOfTheLastReload(t *testing.T) {
	t.Parallel()
	file := WriteFile(t, "agent.hcl", `node_meta { zone = "a" }`)
	dev := StartDev(t, WithFlags("-config-file", file))
	fleet := func(name, settings string) string {
		return WriteWorkload(t, "fleet %q {\ncommand = %s\n%s\n}", name, IdleStandIn.HCL(), settings)
	}
	dev.Muster("apply", "-detach", fleet("old", "every_node = true\n"+`constraint "zone" { in = ["a"] }`))
	dev.Muster("apply", "-detach", fleet("new", `constraint "zone" { in = ["b"] }`))
	old := dev.AwaitReady("old", 1)[0]
	Must(t, Equal(dev.Phases("new")[api.PhaseRunning], 0))

	Must(t, os.WriteFile(file, []byte(`node_meta { zone = "b" }`), 0o600))
	dev.Muster("reload")
	dev.AwaitReady("new", 1)
	dev.AwaitContainer(old.ID, "to end", IsEnded)
	Must(t, Equal(strings.Contains(dev.Log(), "when the agent restarts"), false))

	Must(t, os.WriteFile(file, []byte(`memory = "1GiB"`), 0o600))
	Must(t, Contains(dev.Try("reload").Stderr, "when the agent restarts: memory"))
}

func TestAReloadIsInTheAuditTrail(t *testing.T) {
	t.Parallel()
	file := WriteFile(t, "agent.hcl", "")
	keys := WithKeys(Keygen(t))
	servers := StartServers(t, 1, keys, WithoutWork)
	a := StartClient(t, servers, keys, WithoutWork, WithFlags("-config-file", file))
	ann := a.As(a.NewToken("ann", `agent_prefix "" { policy = "write" }`).SecretID)
	trail := func() string { return a.Muster("audit", "-action", "reload") }
	ann.OK(t, "reload")
	Must(t, Contains(trail(), "  ann  reload "+a.Name, "  ok"))

	servers[0].Signal(syscall.SIGHUP)
	Must(t, os.WriteFile(file, []byte("nonsense = 1"), 0o600))
	ann.Fails(t, "reload")
	Eventually(t, "two more records", func() error {
		records := trail()
		return cmp.Or(Contains(records, "reload "+servers[0].Name, "by SIGHUP"), Contains(records, "has kept its settings"))
	})
}
