//go:build root

package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/fsm"
)

// newSetting is something that the last release does not know. Give each one that is added a line in newSettings.
type newSetting struct {
	// file defines a thing named NAME, and shown is a pattern for what its route must then give.
	file, route, shown string
}

func newSettings(image, dir string) []newSetting {
	return []newSetting{
		{`fleet "NAME" {
			command = ` + idleStandIn.hcl() + `
			disk    = "5MiB"
		}`, "/v1/application/NAME", `"DiskBytes":5242880`},
		{`queue "NAME" { max_grace = "7s" }`, "/v1/queues", `"Name":"NAME"[^}]*(}[^}]*){3}"MaxGrace":"7s"`},
		{`fleet "NAME" {
			command = ` + idleStandIn.hcl() + `
			update { probation = "7s" }
		}`, "/v1/application/NAME", `"Probation":"7s"`},
		{fmt.Sprintf(`fleet "NAME" {
			%s
			mount "/data" {
				source = %q
				shared = true
			}
		}`, image, dir), "/v1/application/NAME", `"Shared":true`},
	}
}

// liveProcesses returns the ID and pid of each live container of the applications.
func (a *agent) liveProcesses(applications ...string) (live []string, _ error) {
	list, err := a.containers("")
	for _, c := range list {
		if slices.Contains(applications, c.Application) && !c.Ended() {
			live = append(live, fmt.Sprint(c.ID, " ", c.Process.PID, " ", c.Phase, " ", c.Draining))
		}
	}
	return live, err
}

func TestAnUpgradeInAnyOrderDropsAndRestartsNothing(t *testing.T) {
	released, random := buildReleased(t), rand.New(rand.NewPCG(testSeed(t), 0))
	archive, shared, sole := archiveOf(t, shellImage(t)), openDir(t, sandbox(t), "shared"), openDir(t, sandbox(t), "sole")
	image := fmt.Sprintf("image = \"file://%s\"\ngrace = \"0s\"\n%s", archive, script("sleep 600"))
	old := func(a *agent) {
		a.Exec.Binary = released
		withFlags("-allow-path", archive, "-allow-path", shared, "-allow-path", sole)(a)
	}
	servers := startServers(t, 3, old)
	machines := append(slices.Clone(servers), startClient(t, servers, old), startClient(t, servers, old))
	via, oldCLI := servers[0], servers[0].command()
	oldCLI.Binary = released
	for _, m := range machines {
		m.awaitWorker()
	}
	oldCLI.ok(t, "apply", witnessFleet(t, "arena", 5))
	oldCLI.ok(t, "apply", "-detach", writeWorkload(t, `
		fleet "web" {
			count   = 5
			command = %s
			port "http" {}
			check "up" { http = "/" }
		}
		fleet "uploads" {
			count = 2
			%s
			mount "/data" { source = %q }
		}
		fleet "db" {
			%[2]s
			mount "/data" { source = %[4]q }
		}
		job "crunch" {
			count   = 5
			command = %s
		}`, webStandIn.hcl(), image, shared, sole, idleStandIn.hcl()))
	counts := map[string]int{"arena": 5, "web": 5, "uploads": 2, "db": 1, "crunch": 5}
	var applications []string
	for name, count := range counts {
		via.awaitReady(name, count)
		applications = append(applications, name)
	}
	claim := via.claim("arena", api.ClaimRequest{Key: "match"})
	game := machines[slices.IndexFunc(machines, func(m *agent) bool { return m.Name == claim.Node })].witnessOf(claim.ID, claim.Ports)
	var session struct{ ID string }
	must(t, via.put("/v1/session/create", `{"NodeChecks": []}`).decode(&session))
	must(t, equal(via.put("/v1/kv/lock?acquire="+session.ID, "mine").Body, "true"))
	before, err := via.liveProcesses(applications...)
	must(t, err)

	// A new setting is either stored whole or refused whole, whichever agent and leader it meets.
	var accepted []string
	submit := func(through *agent, step int) (all bool) {
		all = true
		for i, setting := range newSettings(image, shared) {
			name := fmt.Sprintf("new-%d-%d-%s", step, i, through.Name)
			r := through.try("apply", "-detach", writeWorkload(t, "%s", named(setting.file, name)))
			if stored := through.get(named(setting.route, name)); r.Code != 0 {
				all = false
				must(t, cmp.Or(contains(r.Stderr, "upgrade"), equal(strings.Contains(stored.Body, `"`+name+`"`) && stored.Err == nil, false)))
			} else if eventually(t, name+" to be shown whole", func() error {
				return shownByANewAgent(machines, named(setting.route, name), named(setting.shown, name))
			}); i != 1 {
				accepted = append(accepted, name)
			}
		}
		return all
	}
	for step, i := range random.Perm(len(machines)) {
		m := machines[i]
		t.Logf("upgrading machine %d, %s", i, m.Name)
		must(t, equal(m.terminate().Code, 0))
		m.Exec.Binary = musterBinary
		m.start()
		for _, other := range machines {
			eventually(t, other.Name+" to be ready", func() error { return other.get("/v1/agent/ready").Err })
		}
		heir := pick(random, servers...)
		eventually(t, heir.Name+" to lead", func() error {
			heir.try("operator", "raft", "transfer-leader", heir.Name)
			return equal(leaderOf(t, servers...).Name, heir.Name)
		})
		submit(m, step)
		submit(pick(random, except(machines, m)...), step)
		must(t, equal(via.claim("arena", api.ClaimRequest{Key: "match"}).ClaimID, claim.ClaimID))
		game.undisturbed("Allocated", "the upgrade of "+m.Name)
	}

	snapshot := filepath.Join(sandbox(t), "after.snap")
	eventually(t, "the format to rise", func() error {
		via.muster("snapshot", "save", snapshot)
		return contains(via.muster("snapshot", "inspect", snapshot), fmt.Sprint("Format   ", fsm.FormatVersion))
	})
	must(t, equal(submit(via, len(machines)), true))
	for _, name := range accepted {
		via.awaitReady(name, 1)
	}
	eventually(t, "the same processes", func() error {
		after, err := via.liveProcesses(applications...)
		return cmp.Or(err, equal(after, before))
	})
	must(t, cmp.Or(contains(via.get("/v1/kv/lock").Body, session.ID), contains(via.get("/v1/application/uploads").Body, `"Shared":true`)))
	for _, m := range machines {
		must(t, equal(m.exited(), false))
	}

	// The fleet of one has become the only writer of its directory, where it is.
	home := via.awaitReady("db", 1)[0].Node
	oldCLI.ok(t, "restart", "db")
	must(t, equal(via.awaitReady("db", 1)[0].Node, home))
	via.muster("drain", "-detach", home)
	eventually(t, "a reason", func() error { return contains(via.try("why", "db").Stdout, sole, "being drained") })
}

func named(text, name string) string { return strings.ReplaceAll(text, "NAME", name) }

func shownByANewAgent(machines []*agent, route, pattern string) error {
	r := machines[slices.IndexFunc(machines, func(m *agent) bool { return m.Exec.Binary == musterBinary })].get(route)
	if !regexp.MustCompile(pattern).MatchString(r.Body) {
		return fmt.Errorf("%s is missing from %s", pattern, r.Body)
	}
	return nil
}
