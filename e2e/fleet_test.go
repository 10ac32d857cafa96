package e2e

import "testing"

func TestDevAgentRunsAFleet(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	dev.muster("apply", writeWorkload(t, `fleet "web" {
  command = %s
  port "http" {}
  check "up" { http = "/" }
}`, webStandIn.hcl()))
	dev.awaitReady("web", 1)
}
