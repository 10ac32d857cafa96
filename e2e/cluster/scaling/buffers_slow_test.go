//go:build slow

package scaling

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

var patiently = api.Duration(WaitLimit)

// arena writes a fleet of games whose buffer has these settings.
func arena(t *testing.T, buffer string, more ...string) string {
	return WriteWorkload(t, `fleet "arena" {
  sdk            = "agones"
  command        = %s
  shutdown_delay = "0s"
  port "http" {}
  health { disabled = true }
  buffer {
    shrink_after = "1s"
    %s
  }
  %s
}`, WitnessStandIn.HCL("ready"), buffer, strings.Join(more, "\n"))
}

func TestAFleetAtZeroIsWokenByAClaim(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	a.Muster("apply", arena(t, "ready = 0"))
	Must(t, Equal(a.Phases("arena"), map[api.Phase]int{}))
	claim := a.Claim("arena", api.ClaimRequest{Wait: patiently})
	a.Muster("release", claim.ClaimID)
	a.AwaitReady("arena", 0)
	Must(t, Equal(a.Phases("arena"), map[api.Phase]int{api.PhaseStopped: 1}))

	Eventually(t, "an allocation, which cannot wait", func() error {
		return a.Request(http.MethodPost, "/gameserverallocation", `{"gameServerSelectors": [{"matchLabels": {"agones.dev/fleet": "arena"}}]}`).Err
	})
}

func TestABufferFollowsTheFreeRoomOfACounterOrList(t *testing.T) {
	t.Parallel()
	for kind, patch := range map[string]string{"counter": `"Counters": {"seats": {"Add": 1}}`, "list": `"Lists": {"seats": {"Add": ["PLAYER"]}}`} {
		a := StartDev(t)
		a.Muster("apply", arena(t, "ready = 3\n"+kind+` = "seats"`, kind+` "seats" { capacity = 4 }`))
		for player, want := range []int{1, 2, 2, 2, 2, 3} {
			body := `{"Wait": "1m", "Selectors": [{"Allocated": true}, {}], "Patch": {` + strings.ReplaceAll(patch, "PLAYER", strconv.Itoa(player)) + `}}`
			Must(t, a.Put("/v1/fleet/arena/claim", body).Err)
			a.AwaitReady("arena", want)
		}
		Must(t, Contains(a.Muster("status", "arena"), "3 free in seats", "2 claimed"))
	}
}

func TestAScheduleRaisesABufferAndLetsItFall(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	a.Muster("apply", "-detach", arena(t, `ready = 1
    schedule "rush" {
      start    = "*/10 * * * * ?"
      duration = "5s"
      ready    = 3
    }`))
	a.AwaitReady("arena", 3)
	a.AwaitReady("arena", 1)
	Must(t, Contains(a.Muster("status", "arena"), "schedule rush has begun", "schedule rush is over"))
}

// webhookStandIn keeps two ready, in the manner of Agones' example. It fails once it has been called at /break.
var webhookStandIn = DeclareStandIn("webhook", func([]string) error {
	var broken atomic.Bool
	return ServeHTTPPort(func(w http.ResponseWriter, r *http.Request) {
		var review struct {
			Request struct {
				UID, Name string
				Status    struct{ Replicas, AllocatedReplicas int }
			}
		}
		broken.CompareAndSwap(false, r.URL.Path == "/break")
		if json.NewDecoder(r.Body).Decode(&review) != nil || review.Request.Name != "arena" || broken.Load() {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		status := review.Request.Status
		fmt.Fprintf(w, `{"response": {"uid": %q, "scale": %t, "replicas": %d}}`, review.Request.UID, status.Replicas != status.AllocatedReplicas+2, status.AllocatedReplicas+2)
	})
})

func TestAWebhookSizesAFleetWhichHoldsStillWhenItFails(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	Must(t, Contains(a.Refuses("apply", arena(t, "max = 5\nwebhook = \"http://hook.invalid/scale\"")), "buffer.webhook", "-autoscale-url"))
	a.Muster("apply", WriteWorkload(t, "fleet \"hook\" {\ncommand = %s\nport \"http\" {}\ncheck \"up\" {}\n}", webhookStandIn.HCL()))
	a.Muster("apply", arena(t, "max = 5\ninterval = \"1s\"\nwebhook = \"http://hook.service.consul/scale\""))
	a.AwaitReady("arena", 2)
	a.Claim("arena", api.ClaimRequest{})
	a.AwaitReady("arena", 3)

	hook := a.AwaitReady("hook", 1)[0]
	Fetch(t.Context(), http.MethodGet, fmt.Sprintf("http://%s:%d/break", hook.Address, hook.Ports["http"]), "", nil)
	a.AwaitBody("/v1/application/arena", "its webhook asks for 3, with 1 ready and 1 allocated", "scaling is held", "status 500")
	Must(t, Equal(a.Phases("arena"), map[api.Phase]int{api.PhaseRunning: 3}))
}

func TestScaleChangesABufferAndNothingElse(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	a.Muster("kv", "put", "motd", "old")
	a.Muster("apply", arena(t, "ready = 1\nmax = 4", `env_kv = { MOTD = "motd" }`))
	first := a.AwaitReady("arena", 1)[0]
	a.Muster("kv", "put", "motd", "new")
	a.Muster("scale", "arena", "-ready", "3")
	grown := a.AwaitReady("arena", 3)
	Must(t, cmp.Or(Equal(RevisionsOf(grown), []int{1, 1, 1}), Equal(ProcessesOf(grown)[first.ID], first.Process.PID)))
	Must(t, Contains(a.Refuses("scale", "arena", "-ready", "5"), "buffer.max: 4 is less"))
	Must(t, Contains(a.Refuses("scale", "arena", "2"), "-ready"))
	Must(t, Contains(a.Muster("status", "arena"), "3 unclaimed, among 1 to 4", "scaled to ready = 3"))
}

func TestAPrometheusCanBeAllowedForQueriesAlone(t *testing.T) {
	t.Parallel()
	prometheus := httptest.NewServer(http.NotFoundHandler())
	defer prometheus.Close()
	a := StartServers(t, 1, WithoutWork, WithFlags("-autoscale-url", prometheus.URL+"/api/v1/query"))[0]
	fleet := func(block string) string {
		return WriteWorkload(t, "fleet \"web\" {\ncommand = %s\n%s\n}", IdleStandIn.HCL(), block)
	}
	Must(t, Contains(a.Refuses("apply", "-detach", fleet(fmt.Sprintf("buffer {\nmax = 1\nwebhook = %q\n}", prometheus.URL+"/-/quit"))), "may not call"))
	a.Muster("apply", "-detach", fleet(fmt.Sprintf("autoscale {\nmax = 1\nprometheus = %q\nquery = \"up\"\ntarget = 1\ninterval = \"1s\"\n}", prometheus.URL)))
	a.AwaitBody("/v1/application/web", "status 404")
}
