package e2e

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
)

func TestApplyFailsForAFleetThatCrashesAndTriesItAgain(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	must(t, contains(dev.refuses("apply", writeWorkload(t, `fleet "doomed" { command = ["sh", "-c", "exit 7"] }`)), "exit status 7", "muster why doomed"))
	must(t, contains(dev.muster("status", "doomed"), "failing", " restarts, in a crash loop"))

	dir := filepath.Join(openDir(t, sandbox(t), "parent"), "missing")
	file := writeWorkload(t, `fleet "needy" { command = ["sh", "-c", "cd %s && exec sleep 600"] }`, dir)
	dev.refuses("apply", file)
	must(t, os.Mkdir(dir, 0o755))
	must(t, contains(dev.muster("apply", file), "unchanged", "1 of 1 ready"))
}

func TestAWaitFailsWhenAnotherCallOvertakesIt(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	begin := func(name, text string) *process {
		p := dev.background("apply", writeWorkload(t, "%s", text))
		eventually(t, name+" to be applied", func() error { return contains(p.output(), name+": created") })
		return p
	}
	fails := func(p *process, why string) {
		t.Helper()
		r := p.wait()
		must(t, equal(r.Code, 1))
		must(t, contains(r.Stderr, why))
	}
	first := begin("cook", `job "cook" { command = ["sleep", "600"] }`)
	must(t, contains(dev.muster("apply", writeWorkload(t, `job "cook" { command = ["true"] }`)), "1 of 1 succeeded"))
	fails(first, "job cook: it was superseded")

	first = begin("wide", "fleet \"wide\" {\ncommand = [\"sleep\", \"600\"]\ncount = 2\ncpu = 500\n}")
	dev.muster("scale", "wide", "0")
	fails(first, "superseded by a later change, and is at revision 1 with a count of 0")

	failing := writeWorkload(t, `job "burn" { command = ["false"] }`)
	dev.refuses("apply", failing)
	must(t, contains(dev.refuses("apply", failing), "`muster restart burn` begins another"))
}

func TestAReleaseThatCrashesLaterIsRolledBack(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	signal := filepath.Join(openDir(t, sandbox(t), "signal"), "crash")
	release := func(script string) string {
		return writeWorkload(t, "fleet \"web\" {\ncommand = [\"sh\", \"-c\", %q]\ncount = 2\nenv_kv = { MODE = \"mode\" }\n%s\n}", script, updating())
	}
	dev.muster("kv", "put", "mode", "old")
	dev.muster("apply", release("exec sleep 600"))
	dev.muster("kv", "put", "mode", "new")
	dev.muster("apply", release("until [ -e "+signal+" ]; do sleep 0.05; done; exit 8"))
	must(t, contains(dev.muster("status", "web"), "ready", "Probation"))

	must(t, os.WriteFile(signal, nil, 0o644))
	eventually(t, "the rollback", func() error {
		return contains(dev.muster("status", "web"), "web: ready", "revision 2 was rolled back to 1", "exit status 8", `the old value of ["mode"]`)
	})
	must(t, equal(revisionsOf(dev.awaitReady("web", 2)), []int{3, 3}))
	must(t, contains(dev.refuses("rollback", "web"), "no earlier revision"))
	must(t, contains(dev.refuses("rollback", "-to", "2", "-expect", "2", "web"), "at revision 3, not 2"))
	must(t, contains(dev.refuses("promote", "-expect", "2", "web"), "at revision 3, not 2"))
	must(t, contains(dev.put("/v1/application/web/promote?revision=3", "").Body, `no parameter "revision"; its own are expect`))
}

func TestReleaseTakesOnlyAClaimsID(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	dev.muster("apply", "-detach", writeWorkload(t, `fleet "pool" { command = %s }`, idleStandIn.hcl()))
	id := dev.awaitReady("pool", 1)[0].ID
	claim := dev.claim("pool", api.ClaimRequest{})
	must(t, contains(dev.refuses("release", id), "is not the ID of a claim"))
	must(t, contains(dev.muster("release", claim.ClaimID), "released"))
}

func TestAPercentageBufferSurvivesARollout(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	release := func(version string) string {
		return writeWorkload(t, `fleet "arena" {
			command = ["sleep", %q]
			buffer {
				ready        = "50%%"
				shrink_after = "0s"
			}
			%s
		}`, "60"+version, updating())
	}
	dev.muster("apply", release("1"))
	for range 3 {
		dev.claim("arena", api.ClaimRequest{Wait: api.Duration(waitLimit)})
	}
	dev.muster("apply", release("2"))
	eventually(t, "a free server for each match", func() error {
		return contains(strings.SplitN(dev.muster("status", "arena"), "\n", 2)[0], "ready, 3 of 3 ready, 3 claimed, 3 draining")
	})
}

func TestAJobIsNotGivenAPortThatAnotherProgramHas(t *testing.T) {
	t.Parallel()
	dev := startDev(t, withFlags("-port-range", "22000-22001"))
	taken, err := net.Listen("tcp", net.JoinHostPort(dev.Address, "22000"))
	must(t, err)
	defer taken.Close()
	dev.muster("apply", writeWorkload(t, `job "serve" {
		command = ["sh", "-c", "echo $MUSTER_HOSTPORT_HTTP $MUSTER_HTTP_ADDR $(MUSTER_TOKEN)"]
		env     = { MUSTER_HTTP_ADDR = "there", MUSTER_TOKEN = "mine" }
		port "http" {}
	}`))
	must(t, contains(dev.muster("logs", "serve"), dev.Address+":22001 there mine\n"))
	must(t, contains(dev.muster("status", "serve"), "another program has its port, 22000"))
}
