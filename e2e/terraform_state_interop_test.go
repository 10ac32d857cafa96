//go:build interop

package e2e

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

const consulBackend = `terraform {
  backend "consul" { path = "states/app" }
}
`

func TestTerraformStateIsLocked(t *testing.T) {
	t.Parallel()
	a := startDev(t)
	gate := filepath.Join(sandbox(t), "gate")
	config := consulBackend + fmt.Sprintf(`resource "terraform_data" "step" {
	  connection { host = %q }
	  provisioner "muster" { command = ["sh", "-c", "echo at the gate; until [ -e %s ]; do sleep 0.1; done"] }
	}`, a.Name, gate)
	first, second := newModule(t, a, config), newModule(t, a, config)
	applying := first.start(t, "apply", "-auto-approve")
	eventually(t, "the first apply to be under way", func() error { return contains(applying.output(), "(muster): at the gate") })
	must(t, contains(second.refuses("apply", "-auto-approve"), "Error acquiring the state lock", "OperationTypeApply"))

	second.tofu("workspace", "new", "other")
	must(t, equal(second.plan(), map[string]string{"terraform_data.step": "create"}))
	must(t, contains(second.tofu("workspace", "list"), "default", "* other"))
	second.tofu("workspace", "select", "default")
	second.tofu("workspace", "delete", "other")

	waiting := second.start(t, "apply", "-auto-approve", "-lock-timeout=5m")
	invocation{Binary: "touch"}.ok(t, gate)
	must(t, contains(applying.wait().Stdout, "1 added"))
	must(t, contains(waiting.wait().Stdout, "0 added"))
}

func TestTerraformLargeStateOutlivesTheLeader(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 3, withoutWork)
	leader := leaderOf(t, servers...)
	m := newModule(t, except(servers, leader)[0], consulBackend+`output "large" {
	  value     = file("large")
	  sensitive = true
	}`)
	var large strings.Builder
	for large.Len() < 2<<20 {
		large.WriteString(rand.Text())
	}
	m.write("large", large.String())
	m.apply()
	leader.kill()
	leaderOf(t, servers...)
	must(t, equal(m.tofu("output", "-raw", "large") == large.String(), true))
	m.write("large", large.String()+"more")
	m.apply()
	must(t, equal(m.tofu("output", "-raw", "large") == large.String()+"more", true))
}
