package e2e

import (
	"cmp"
	"net/netip"
	"os"
	"strings"
	"testing"
)

// demoAddress returns a loopback address that leaves room for two more after it.
func demoAddress() string {
	octets := netip.MustParseAddr(loopbackAddress()).As4()
	octets[3] = min(octets[3], 252)
	return netip.AddrFrom4(octets).String()
}

func expectNothingLeftIn(t *testing.T, dir string) {
	t.Helper()
	must(t, equal(processesIn(dir), nil))
	files, err := os.ReadDir(dir)
	must(t, cmp.Or(err, equal(len(files), 0)))
}

func TestCtrlCOnTheDemoLeavesNothing(t *testing.T) {
	t.Parallel()
	for name, sign := range map[string]string{"while it starts": "Starting", "while it applies": "fleet web: created", "once it is ready": "Ctrl-C"} {
		t.Run(name, func(t *testing.T) {
			temp, first := openDir(t, sandbox(t), "temp"), newAgent(t, withAddress(demoAddress()))
			demo := invocation{Env: []string{"TMPDIR=" + temp}}.start(t, "demo", "-bind", first.Address)
			eventually(t, sign, func() error {
				if demo.exited() {
					t.Fatal(demo.wait())
				}
				return contains(demo.output(), sign)
			})
			if sign == "Ctrl-C" {
				expectServing(t, first.awaitPassing("web", 3), first.awaitReady("web", 3))
				must(t, equal(strings.Count(first.muster("logs", "primes"), "primes from"), 12))
				must(t, equal(len(processesIn(temp)) >= 6, true))
			}
			r := demo.interrupt()
			must(t, cmp.Or(equal(r.Stderr, ""), equal(r.Code, 0)))
			expectNothingLeftIn(t, temp)
		})
	}
}

func TestDemoLeavesARunningAgentAlone(t *testing.T) {
	t.Parallel()
	dev, temp := startDev(t, withAddress(demoAddress())), openDir(t, sandbox(t), "temp")
	must(t, contains(invocation{Env: []string{"TMPDIR=" + temp}}.fails(t, "demo", "-bind", dev.Address), dev.Address, "in use", "-bind"))
	expectNothingLeftIn(t, temp)
	members, err := dev.api().Members(t.Context())
	must(t, cmp.Or(err, equal(len(members), 1)))
	must(t, contains(dev.muster("status"), "no fleets or jobs"))
}
