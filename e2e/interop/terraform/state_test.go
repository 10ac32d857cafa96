//go:build interop

package terraform

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

const consulBackend = `terraform {
  backend "consul" { path = "states/app" }
}
`

func TestTerraformStateIsLocked(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	gate := filepath.Join(Sandbox(t), "gate")
	config := consulBackend + fmt.Sprintf(`resource "terraform_data" "step" {
	  connection { host = %q }
	  provisioner "muster" { command = ["sh", "-c", "echo at the gate; until [ -e %s ]; do sleep 0.1; done"] }
	}`, a.Name, gate)
	first, second := newModule(t, a, config), newModule(t, a, config)
	applying := first.Start(t, "apply", "-auto-approve")
	Eventually(t, "the first apply to be under way", func() error { return Contains(applying.Output(), "(muster): at the gate") })
	Must(t, Contains(second.refuses("apply", "-auto-approve"), "Error acquiring the state lock", "OperationTypeApply"))

	second.tofu("workspace", "new", "other")
	Must(t, Equal(second.plan(), map[string]string{"terraform_data.step": "create"}))
	Must(t, Contains(second.tofu("workspace", "list"), "default", "* other"))
	second.tofu("workspace", "select", "default")
	second.tofu("workspace", "delete", "other")

	waiting := second.Start(t, "apply", "-auto-approve", "-lock-timeout=5m")
	Invocation{Binary: "touch"}.OK(t, gate)
	Must(t, Contains(applying.Wait().Stdout, "1 added"))
	Must(t, Contains(waiting.Wait().Stdout, "0 added"))
}

func TestTerraformLargeStateOutlivesTheLeader(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithoutWork)
	leader := LeaderOf(t, servers...)
	m := newModule(t, Except(servers, leader)[0], consulBackend+`output "large" {
	  value     = file("large")
	  sensitive = true
	}`)
	var large strings.Builder
	for large.Len() < 2<<20 {
		large.WriteString(rand.Text())
	}
	m.write("large", large.String())
	m.apply()
	leader.Kill()
	LeaderOf(t, servers...)
	Must(t, Equal(m.tofu("output", "-raw", "large") == large.String(), true))
	m.write("large", large.String()+"more")
	m.apply()
	Must(t, Equal(m.tofu("output", "-raw", "large") == large.String()+"more", true))
}
