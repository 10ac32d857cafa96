//go:build root

package chaos

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	mathrand "math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

const (
	chaosShutdownDelay = 500 * time.Millisecond
	chaosJobIndexes    = 8
	chaosVaults        = 2
)

// chaosSizes is what each application's containers reserve. An application is named for its role.
var chaosSizes = map[string]room{
	roleWeb: {100, 128, 1}, roleArena: {100, 128, 1}, roleLobby: {100, 128, 1}, roleHost: {100, 128, 1}, roleTask: {200, 256, 1},
	roleSteady: {100, 128, 1}, roleLedger: {100, 128, 1}, roleGlutton: {100, 128, 1}, roleFlaky: {100, 128, 1}, roleVault: {100, 128, 1},
}

var (
	rolledFleets = []string{roleWeb, roleArena, roleLobby, roleHost, roleLedger, roleFlaky, roleVault}
	chaosFleets  = append([]string{roleSteady, roleGlutton}, rolledFleets...)
)

// chaosWorkload asks for more than the clients have. Nothing in it is a force or a deadline, and no grace runs out.
// The second file has the fleets whose settings or promises the last release lacks.
func chaosWorkload(t testing.TB, allowed, journals string, random *mathrand.Rand) (released, newer string) {
	var first, second strings.Builder
	define := func(kind, role string, count int, settings ...string) {
		size, file := chaosSizes[role], &first
		if role == roleSteady || role == roleGlutton || role == roleLedger || role == roleVault {
			file = &second
		}
		if kind == "fleet" {
			strategy := Pick(random, "rolling", "rolling", "in_place")
			if role == roleVault {
				strategy = "in_place"
			}
			settings = append(settings, "priority = 1", fmt.Sprintf("shutdown_delay = %q", chaosShutdownDelay),
				fmt.Sprintf("update {\nstrategy = %q\nunavailable = 1\nmin_uptime = \"100ms\"\n}", strategy))
		}
		command := recorderStandIn.Argv(role, journals)
		if role == roleLedger {
			command = command[1:] // which is its entry point
		}
		list, _ := json.Marshal(command) // strings cannot fail
		fmt.Fprintf(file, "%s %q {\ncount = %d\ncommand = %s\ncpu = %v\nmemory = \"%dMiB\"\nport \"http\" {}\ngrace = \"1h\"\nlost_after = \"1s\"\n%s\n}\n",
			kind, role, count, list, float64(size.MilliCPU)/1000, size.MiB, strings.Join(settings, "\n"))
	}
	archive := filepath.Join(allowed, "image.tar")
	Must(t, os.Rename(ArchiveOf(t, ShellImage(t, LibrariesOf(StandInBinary))), archive))
	const agones = "sdk = \"agones\"\nhealth { disabled = true }"
	define("fleet", roleWeb, 3, "check \"up\" {\nhttp = \"/\"\ninterval = \"300ms\"\n}")
	define("fleet", roleArena, 4, agones)
	define("fleet", roleLobby, 2, agones, `deletable_gates = ["retired"]`)
	define("fleet", roleHost, 1, agones)
	define("fleet", roleSteady, 1, "check \"up\" {\nhttp = \"/\"\ninterval = \"300ms\"\n}")
	define("fleet", roleFlaky, 1, "check \"up\" {\nhttp = \"/\"\ninterval = \"300ms\"\n}")
	define("fleet", roleVault, chaosVaults, `volume "data" { path = "data" }`)
	define("fleet", roleGlutton, 1, agones, `disk = "1MiB"`)
	define("fleet", roleLedger, 1, fmt.Sprintf(`image = "file://%s"
		entrypoint = [%q]
		mount %[2]q {
			source    = %[2]q
			read_only = true
		}
		mount %[3]q {
			source = %[3]q
			shared = true
		}
		mount "/data" { source = %[4]q }`, archive, StandInBinary, journals, OpenDir(t, allowed, "ledger")))
	define("job", roleTask, chaosJobIndexes, "retries = 100", `retry_delay = "100ms"`, `queue = "batch"`)
	// The job only borrows, so it is preempted whenever a fleet finds no room.
	first.WriteString("queue \"batch\" {}\n")
	return WriteWorkload(t, "%s", first.String()), WriteWorkload(t, "%s", second.String())
}

// operate rolls or scales a fleet, asks for a volume to move, and runs the job again if it has ended.
func (c *caller) operate() {
	via := Pick(c.random, c.machines...)
	order := func(application, what, body string) {
		via.askWithin(readTimeout, "PUT", "/v1/application/"+application+"/"+what, body)
	}
	if c.random.IntN(3) == 0 {
		order(Pick(c.random, roleWeb, roleArena), "scale", fmt.Sprintf(`{"Count": %d}`, 2+c.random.IntN(3)))
	} else {
		order(Pick(c.random, rolledFleets...), "restart", "")
	}
	via.askWithin(readTimeout, "PUT", fmt.Sprintf("/v1/volume-move/%s/%d", roleVault, c.random.IntN(chaosVaults)), "")
	if via.jobHasSucceeded() == nil && c.random.IntN(2) == 0 {
		order(roleTask, "restart", "")
	}
}

func (m *machine) jobHasSucceeded() error {
	var job api.Application
	if err := m.askWithin(readTimeout, "GET", "/v1/application/"+roleTask, "").Decode(&job); err != nil {
		return err
	}
	return Equal(job.Succeeded, chaosJobIndexes)
}

// playMatch claims a server, plays on it, and releases it. Like a matchmaker, it repeats a call that got no answer, of any agent.
func (c *caller) playMatch() {
	key := rand.Text()[:12]
	claim, answered := c.claim(key)
	for !answered && c.rest(200*time.Millisecond) {
		claim, answered = c.claim(key)
	}
	if claim.ID == "" {
		return
	}
	tell := func(event string) {
		c.named(claim.Node).send(c.ctx, "POST", fmt.Sprintf("http://%s:%d/%s?key=%s", claim.Address, claim.Ports["http"], event, key), "")
	}
	tell(eventHeld)
	c.rest(Pick(c.random, time.Second, 2*time.Second, 5*time.Second))
	c.claim(key)
	tell(eventLetGo)
	release := operation{Object: "claim/" + claim.ID, Verb: verbRelease, Value: claim.ClaimID, Given: key}
	for c.history.write(c.ctx, Pick(c.random, c.machines...), release, "DELETE", "/v1/claim/"+claim.ClaimID, "").Err != nil && c.rest(200*time.Millisecond) {
		continue
	}
}

// claim records only answers. A claim that nobody heard of is left out, and is released at the end.
func (c *caller) claim(key string) (claim api.Claim, answered bool) {
	via, began := Pick(c.random, c.machines...), monotonic()
	r := via.askWithin(2*readTimeout, "PUT", "/v1/fleet/"+roleArena+"/claim", fmt.Sprintf(`{"Key": %q, "Distributed": %t}`, key, c.random.IntN(2) == 0))
	noneFree := r.Status == http.StatusTooManyRequests && strings.Contains(r.Body, "no server free")
	if !noneFree && r.Decode(&claim) != nil {
		return claim, false
	}
	c.history.add(operation{
		Object: "claim/" + claim.ID, Verb: verbClaim, Value: claim.ClaimID, Given: key, Refused: noneFree, Via: via.Name, Call: began, Return: monotonic(),
	})
	return claim, true
}
