//go:build slow

package scaling

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// orderStandIn is the operator's program. It passes the order on to the test's cloud.
var orderStandIn = DeclareStandIn("order", func(args []string) error {
	return Fetch(context.Background(), http.MethodPost, args[0]+"/"+os.Getenv("MUSTER_MACHINE"), "", nil).Err
})

// cloud has real agents for its machines, each of one core.
type cloud struct {
	t      *testing.T
	server *Agent
	url    string

	mu       sync.Mutex
	machines map[string]*Agent
	most     int
	// faults say how the next orders to add go wrong: "refused", or "lost" for a machine that never joins.
	faults []string
}

func startCloud(t *testing.T, faults ...string) *cloud {
	c := &cloud{t: t, server: StartServers(t, 1)[0], machines: map[string]*Agent{}, faults: faults}
	mux := http.NewServeMux()
	mux.HandleFunc("/add/{name}", c.add)
	mux.HandleFunc("/remove/{name}", c.remove)
	orders := httptest.NewServer(mux)
	t.Cleanup(orders.Close)
	c.url = orders.URL
	return c
}

func (c *cloud) add(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	machine := NewAgent(c.t, WithName(r.PathValue("name")), Joining(c.server), WithFlags("-cpu=1", "-node-meta", "pool:games"))
	c.machines[machine.Name] = machine
	if c.most = max(c.most, len(c.machines)); len(c.faults) == 0 {
		machine.Launch()
		return
	} else if c.faults[0] == "refused" {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	c.faults = c.faults[1:]
}

// remove pulls the plug, so it fails the test if the machine has anything on it.
func (c *cloud) remove(_ http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	name := r.PathValue("name")
	if machine := c.machines[name]; machine != nil && machine.Process != nil {
		if status, err := c.server.API().DrainStatus(context.Background(), name); err != nil || status.Drain == nil || !status.Drain.Barred || len(status.Left)+len(status.Volumes) > 0 {
			c.t.Errorf("%s is removed as it stands: %+v, %v", name, status, err)
		}
		machine.Kill()
	}
	delete(c.machines, name)
}

func (c *cloud) command(flags ...string) []string {
	order := func(what string) string { return strings.Join(orderStandIn.Argv(c.url+"/"+what), " ") }
	return append([]string{"autoscale-nodes", "-pool=pool:games", "-interval=300ms", "-remove-after=1s", "-add", order("add"), "-remove", order("remove")}, flags...)
}

func (c *cloud) machine(name string) *Agent {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.machines[name]
}

// await waits until the cloud has just so many machines, and the cluster the same ones.
func (c *cloud) await(count int) (names []string) {
	c.t.Helper()
	Eventually(c.t, fmt.Sprintf("%d machines", count), func() error {
		workers, _, err := c.server.API().Workers(c.t.Context(), api.Query{})
		names = slices.DeleteFunc(structs.Each(workers, func(w api.Worker) string { return w.Node }), func(name string) bool { return name == c.server.Name })
		c.mu.Lock()
		defer c.mu.Unlock()
		return cmp.Or(err, Equal(len(c.machines), count), Equal(strings.Join(names, " "), strings.Join(slices.Sorted(maps.Keys(c.machines)), " ")))
	})
	return names
}

func TestAnEvening(t *testing.T) {
	t.Parallel()
	c := startCloud(t)
	a := c.server
	scaler, _ := json.Marshal(append([]string{MusterBinary}, c.command("-min=1", "-max=7", "-headroom=10%", "-queue=live", "-job-deadline=0s")...)) // strings cannot fail
	a.Muster("apply", WriteWorkload(t, `queue "live" {
  guarantee = "100%%"
  pool      = { pool = "games" }
}
queue "batch" { pool = { pool = "games" } }
fleet "scaler" {
  count   = 2
  command = %s
  memory  = "1GiB"
  constraint "node" { in = [%q] }
}`, scaler, a.Name))
	c.await(1)
	a.Muster("apply", arena(t, "ready = 2", `queue = "live"`, "cpu = 0.2", "pack = true"))
	a.Muster("apply", "-detach", WriteWorkload(t, `job "render" {
  queue   = "batch"
  count   = 1000
  cpu     = 0.2
  command = %s
}`, IdleStandIn.HCL()))
	awaitBatch := func(running int) {
		Eventually(t, "batch to fill the idle room", func() error { return Equal(a.Phases("render")[api.PhaseRunning], running) })
	}
	var matches []api.Claim
	begin := func(count int) {
		claims, failures := make([]api.Claim, count), make([]error, count)
		var players sync.WaitGroup
		for i := range claims {
			players.Go(func() {
				claims[i], failures[i] = a.API().Claim(t.Context(), "arena", api.ClaimRequest{Wait: patiently})
			})
		}
		players.Wait()
		Must(t, errors.Join(failures...))
		matches = append(matches, claims...)
	}
	end := func(match api.Claim) {
		c.machine(match.Node).WitnessOf(match.ID, match.Ports).Undisturbed("Allocated", "the evening")
		a.Muster("release", match.ClaimID)
	}

	awaitBatch(3)
	begin(2)
	awaitBatch(1)
	for _, wave := range []int{4, 6, 8} {
		begin(wave)
	}
	Must(t, Equal(len(matches), 20))
	a.AwaitReady("arena", 22)
	Eventually(t, "batch to fill the idle room", func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		return cmp.Or(Equal(len(c.machines) >= 5, true), Equal(a.Phases("render")[api.PhaseRunning], 5*len(c.machines)-22))
	})
	a.Muster("restart", "scaler")

	// One match stays on each of three machines. Their work fits on two, so one is drained with a match on it.
	last := map[string]api.Claim{}
	for _, match := range matches {
		if _, has := last[match.Node]; !has && len(last) < 3 {
			last[match.Node] = match
		} else {
			end(match)
		}
	}
	var marked api.Claim
	Eventually(t, "a drain to wait for a match", func() error {
		for _, marked = range last {
			if status, _ := a.API().DrainStatus(t.Context(), marked.Node); len(status.Left) == 1 && status.Left[0].Container == marked.ID {
				return nil
			}
		}
		return errors.New("none does")
	})
	end(marked)
	delete(last, marked.Node)
	for _, match := range last {
		end(match)
	}
	c.await(1)
	begin(2)
	awaitBatch(1)
	end(matches[20])
	end(matches[21])

	a.AwaitMetrics(`muster_claims_total{application="arena",queue="live",result="granted"} 22`, `muster_claims_total{application="arena",queue="live",result="none_free"} 0`,
		`muster_queue_preemptions_total{queue="live"} 0`, `muster_application_restarts_total{application="render",cause="failed",queue="batch"} 0`)
	preempted := regexp.MustCompile(`preemptions_total{queue="batch"} ([1-9]\d*)`).FindStringSubmatch(a.Get("/v1/agent/metrics?format=prometheus").Body)
	Must(t, Equal(preempted != nil, true))
	c.mu.Lock()
	defer c.mu.Unlock()
	t.Logf("at most %d machines, and %s containers of batch preempted", c.most, preempted[1])
}

func TestAMachineThatFailsOrNeverJoinsIsRemovedAndReplaced(t *testing.T) {
	t.Parallel()
	c := startCloud(t, "refused", "lost")
	command := c.command("-min=0", "-max=1", "-join-timeout=15s")
	Must(t, Contains(c.server.Refuses(append(command, "-queue=lvie")...), `there is no queue "lvie"`))
	first := c.server.Background(command...)
	c.server.Muster("apply", "-detach", WriteWorkload(t, `fleet "web" {
  command = %s
  constraint "pool" { in = ["games"] }
}`, IdleStandIn.HCL()))
	first.AwaitOutput("fleet web waits for 1 container", "could not be added", "is removed")
	Eventually(t, "the second order", func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		return Equal(len(c.faults), 0)
	})

	// The one that takes over has only the key to go by.
	second := c.server.Background(command...)
	second.AwaitLog("waiting for")
	Must(t, Equal(first.Terminate().Code, 0))
	second.AwaitOutput("has not joined within 15s", "has joined")
	c.server.AwaitReady("web", 1)
	c.server.Muster("delete", "web")
	c.await(0)
	second.Terminate()
	c.mu.Lock()
	defer c.mu.Unlock()
	Must(t, Equal(c.most, 1))
}

func TestAMachineThatJoinsWhileItIsRemovedGetsNoWork(t *testing.T) {
	t.Parallel()
	a := StartServers(t, 1, WithoutWork)[0]
	a.Muster("apply", "-detach", WitnessFleet(t, "arena", 1))
	scaler := a.Background("autoscale-nodes", "-pool=pool:games", "-max=1", "-interval=100ms", "-add=exit 7", `-remove=echo "destroying $MUSTER_MACHINE."; exec sleep 1000`)
	defer scaler.Terminate()
	scaler.AwaitOutput("destroying games-")
	name := regexp.MustCompile(`games-\w+`).FindString(scaler.Output())
	late := NewAgent(t, WithName(name), Joining(a), WithFlags("-node-meta", "pool:games"))
	late.Launch()
	late.AwaitWorker()
	other := StartClient(t, []*Agent{a})
	Must(t, Equal(a.AwaitReady("arena", 1)[0].Node, other.Name))
	Must(t, Equal(api.CodeOf(a.API().BarNode(t.Context(), other.Name)), api.Conflict))
}

func TestAMachineThatIsBeingDestroyedTakesWorkAgainOnlyByForce(t *testing.T) {
	t.Parallel()
	a := StartServers(t, 1, WithoutWork)[0]
	machine := StartClient(t, []*Agent{a}, WithFlags("-node-meta", "pool:games"))
	machine.AwaitWorker()
	scaler := a.Background("autoscale-nodes", "-pool=pool:games", "-min=0", "-max=1", "-interval=50ms", "-remove-after=0s", "-add=true", `-remove=echo destroying; exec sleep 1000`)
	defer scaler.Terminate()
	scaler.AwaitOutput("destroying")
	a.Muster("apply", "-detach", WitnessFleet(t, "arena", 1))
	Must(t, Contains(a.Refuses("drain", "-cancel", machine.Name), "is barred from work", "-cancel -force"))
	Eventually(t, "the fleet to wait", func() error { return Contains(a.Muster("why", "arena"), "being drained") })

	a.Muster("drain", "-cancel", "-force", machine.Name)
	scaler.AwaitOutput("is kept")
	a.AwaitReady("arena", 1)
}

// The last holder's cancellation may still be on its way, and would let the machine take a match while it is destroyed.
func TestAMachineWhoseDrainWasBeingCancelledIsKept(t *testing.T) {
	t.Parallel()
	a := StartServers(t, 1, WithoutWork)[0]
	machine := StartClient(t, []*Agent{a}, WithFlags("-node-meta", "pool:games"))
	machine.AwaitWorker()
	a.Muster("drain", machine.Name)
	a.Muster("kv", "put", "muster/autoscale-nodes/pool:games/machines", fmt.Sprintf(`{"Machines": {%q: {"Step": "keeping"}}}`, machine.Name))
	scaler := a.Background("autoscale-nodes", "-pool=pool:games", "-max=2", "-interval=100ms", "-add=true", "-remove=true")
	defer scaler.Terminate()
	scaler.AwaitOutput("is kept")
	status, err := a.API().DrainStatus(t.Context(), machine.Name)
	Must(t, cmp.Or(err, Equal(status.Drain == nil, true), Equal(strings.Contains(scaler.Output(), "adding"), false)))
}

func TestAMachineIsRemovedOnlyOnceItsVolumesHaveMoved(t *testing.T) {
	t.Parallel()
	c := startCloud(t)
	a := c.server
	scaler := a.Background(c.command("-max=2")...)
	defer scaler.Terminate()
	db := func(cpu string) string {
		return WriteWorkload(t, `fleet "db" {
  count   = 2
  cpu     = %s
  command = ["/bin/sh", "-c", "echo run >>data/runs; cat data/runs; exec sleep 1000"]
  volume "data" { path = "data" }
  constraint "pool" { in = ["games"] }
}`, cpu)
	}
	a.Muster("apply", "-detach", db("0.6"))
	a.AwaitReady("db", 2)
	c.await(2)
	a.Muster("apply", db("0.3"))
	left := c.await(1)[0]
	var runs []int
	for _, container := range a.AwaitReady("db", 2) {
		Must(t, Equal(container.Node, left))
		Eventually(t, "its output", func() error { return Contains(a.Muster("logs", container.ID), "run\nrun\n") })
		runs = append(runs, strings.Count(a.Muster("logs", container.ID), "run"))
	}
	Must(t, Equal(slices.Sorted(slices.Values(runs)), []int{2, 3}))
}

func TestTheManualsPolicyIsEnoughToScaleMachines(t *testing.T) {
	t.Parallel()
	server, _ := StartKeyed(t)
	_, rules, _ := strings.Cut(ReadText(filepath.Join(ModuleRoot, "website", "machines.md")), "needs these rules:\n\n```hcl\n")
	rules, _, _ = strings.Cut(rules, "```")
	command := []string{"autoscale-nodes", "-pool=pool:games", "-max=1", "-interval=100ms", "-add=exit 7", "-remove=true"}
	Must(t, Contains(server.As(server.NewToken("ada", `node_prefix "" { policy = "read" }`).SecretID).Fails(t, command...), "operator"))
	scaler := server.As(server.NewToken("scaler", rules).SecretID).Start(t, command...)
	scaler.AwaitOutput("has 0 of its -min of 1", "could not be added: exit status 7", "is removed")
	Must(t, Equal(scaler.Terminate().Code, 0))
}
