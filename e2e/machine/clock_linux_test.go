//go:build soak

package machine

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

// clockGame fits only on the machine.
const clockGame = `fleet "game" {
	count          = 2
	command        = ["sleep", "36000"]
	memory         = "2GiB"
	shutdown_delay = "0s"
}`

// The waits are of half an hour, which a step of an hour would end.
const clockJobs = `job "timed" {
	command    = ["sleep", "36000"]
	time_limit = "30m"
}
job "scheduled" {
	command  = ["true"]
	schedule = "%d %d * * *"
}`

// clockFleet never becomes ready if it has a gate.
const clockFleet = `fleet "web" {
	command         = ["sleep", "36000"]
	readiness_gates = [%s]
	update { deadline = "30m" }
}`

// clockTest has a machine that is both a server and a node. Two more servers, and another node, keep the true time.
type clockTest struct {
	t                *testing.T
	machine          *Machine
	stepping, steady *Agent
	client           *api.Client
	// The rest is as it was before any step.
	claim                 api.Claim
	session               string
	drainEnds, rollbackAt time.Time
}

func startClockTest(t *testing.T) *clockTest {
	network, keys := NewNetwork(t), Keygen(t)
	c := &clockTest{t: t, machine: network.Add("server-1", "10.0.0.1")}
	Boot(c.machine)
	c.stepping = install(t, c.machine, keys, MusterBinary, nodeFlags)
	c.client = c.stepping.API()
	awaitNode(t, c.stepping)
	join := func(address string, flags ...string) *Agent {
		host := network.AddHost(address)
		return NewAgent(t, WithPrefix(host.Prefix()...), WithAddress(address), WithFlags(flags...), WithKeys(keys), Joining(c.stepping))
	}
	c.steady = join("10.0.0.2", "-server")
	other := join("10.0.0.3", "-server")
	WithoutWork(c.steady)
	WithoutWork(other)
	StartAll(c.steady, other, join("10.0.0.4", "-cpu=100", "-memory=1900MiB"))
	c.lead(c.steady)
	return c
}

// lead insists, since a server that has just joined has no vote yet.
func (c *clockTest) lead(server *Agent) {
	c.t.Helper()
	Eventually(c.t, server.Name+" to lead", func() error {
		c.stepping.Try("operator", "raft", "transfer-leader", server.Name)
		return Contains(c.stepping.Get("/v1/status/leader").Body, server.Address+":")
	})
}

func (c *clockTest) application(name string) (app api.Application) {
	c.t.Helper()
	Must(c.t, c.stepping.Get("/v1/application/"+name+"?consistent").Decode(&app))
	return app
}

func (c *clockTest) drainDeadline() time.Time {
	c.t.Helper()
	status, err := c.client.DrainStatus(c.t.Context(), c.machine.Name)
	Must(c.t, err)
	return status.Drain.Deadline
}

func (c *clockTest) newSession(settings string) string {
	var session struct{ ID string }
	Must(c.t, c.stepping.Put("/v1/session/create", `{"NodeChecks": [], `+settings+`}`).Decode(&session))
	return session.ID
}

func (c *clockTest) acquires(key, session string) bool {
	var acquired bool
	Must(c.t, c.stepping.Put("/v1/kv/"+key+"?acquire="+session, "").Decode(&acquired))
	return acquired
}

// beginWaits drains the machine before the other work comes, so that only the game is there.
func (c *clockTest) beginWaits() (brief api.Claim) {
	t, a := c.t, c.stepping
	a.Muster("apply", WriteWorkload(t, clockGame))
	c.claim = a.Claim("game", api.ClaimRequest{Key: "match", TTL: api.Duration(30 * time.Minute)})
	brief = a.Claim("game", api.ClaimRequest{TTL: api.Duration(time.Minute)})
	Must(t, c.client.Drain(t.Context(), c.machine.Name, new(30*time.Minute)))
	c.session = c.newSession(`"TTL": "30m"`)
	Must(t, Equal(c.acquires("held", c.session), true))

	due := time.Now().UTC().Add(30 * time.Minute)
	a.Muster("apply", "-detach", WriteWorkload(t, clockJobs, due.Minute(), due.Hour()))
	a.Muster("apply", WriteWorkload(t, clockFleet, ""))
	a.Muster("apply", "-detach", WriteWorkload(t, clockFleet, `"never"`))
	Eventually(t, "the rollout to wait", func() error {
		c.drainEnds, c.rollbackAt = c.drainDeadline(), c.application("web").RollbackAt
		return Equal(c.rollbackAt.IsZero(), false)
	})
	return brief
}

// check waits until the cluster's time is off by so much, and requires that no wait has ended.
func (c *clockTest) check(off time.Duration) {
	t, a := c.t, c.stepping
	t.Helper()
	Eventually(t, fmt.Sprint("the cluster's time to be off by ", off), func() error {
		return Equal(c.drainDeadline().Sub(c.drainEnds).Round(time.Minute), off)
	})
	// The leader has then planned, and the keeper has obeyed, by the new time.
	a.Muster("run", "--", "true")
	a.Muster("exec", c.claim.ID, "--", "true")
	Must(t, Equal(a.Claim("game", api.ClaimRequest{Key: "match"}).ClaimID, c.claim.ClaimID))
	Must(t, Contains(a.Get("/v1/kv/held?consistent").Body, c.session))
	Must(t, Equal(c.application("web").RollbackAt.Sub(c.rollbackAt).Round(time.Minute), off))
	Must(t, Equal(a.Phases("timed"), map[api.Phase]int{api.PhaseRunning: 1}))
}

func TestAStepOfTheClockEndsNoWait(t *testing.T) {
	c := startClockTest(t)
	a, brief := c.stepping, c.beginWaits()
	for _, step := range []time.Duration{-time.Hour, time.Hour} {
		t.Logf("a node and follower steps by %s, and then leads", step)
		c.machine.StepClock(step)
		if step < 0 {
			Must(t, Equal(a.AwaitContainer(brief.ID, "there", func(api.Container) bool { return true }).Process.Exit, nil))
		}
		c.check(0)
		a.AwaitContainer(brief.ID, "ended by its claim's TTL", IsEnded)
		c.lead(a)
		c.check(step)
		c.lead(c.steady)
		c.check(0)
		c.machine.StepClock(-step)

		t.Logf("the leader steps by %s, and back", step)
		c.lead(a)
		c.check(0)
		key, holder := fmt.Sprint("delayed", step), c.newSession(`"LockDelay": "60s"`)
		Must(t, Equal(c.acquires(key, holder), true))
		ended := time.Now()
		Must(t, a.Put("/v1/session/destroy/"+holder, "").Err)
		c.machine.StepClock(step)
		EventuallyWithin(t, slowLimit, "the lock delay to end", func() error { return Equal(c.acquires(key, c.session), true) })
		if took := time.Since(ended); took < time.Minute-time.Second {
			t.Errorf("a lock delay of a minute ended after %s", took)
		}
		c.check(step)
		c.machine.StepClock(-step)
		c.check(0)
		c.lead(c.steady)
	}
	// Its time has come twice by the leader's clock.
	events := fmt.Sprint(c.application("scheduled").Events)
	Must(t, cmp.Or(Equal(strings.Count(events, "on schedule"), 1), Equal(strings.Count(events, "skipped"), 0)))
}
