//go:build slow

package work

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestScheduleGoesOnAcrossAFailover(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithoutWork)
	client := StartClient(t, servers)
	Must(t, Contains(client.Muster("apply", WriteWorkload(t, "job \"tick\" {\ncommand = %s\nschedule = \"*/2 * * * * ?\"\n}", FlakyStandIn.HCL("none"))), "next runs at"))
	var app *api.Application
	awaitAttempt := func(n int) {
		Eventually(t, fmt.Sprint("attempt ", n), func() error {
			latest, _, err := client.API().Application(t.Context(), "tick", api.Query{})
			if err != nil || latest.Attempt < n {
				return fmt.Errorf("%+v, %w", latest, err)
			}
			app = latest
			return nil
		})
	}
	awaitAttempt(2)
	LeaderOf(t, servers...).Kill()
	awaitAttempt(app.Attempt + 2)

	fired := map[int64]bool{}
	for _, event := range app.Events {
		if slot := event.Time.Unix() / 2; strings.Contains(event.Message, "on schedule") {
			if fired[slot] {
				t.Errorf("it ran twice for one time: %+v", app.Events)
			}
			fired[slot] = true
		}
	}
	// The events reach back at least to the two runs that were awaited last.
	if len(fired) < 2 {
		t.Errorf("%d of the events tell of a run on schedule: %+v", len(fired), app.Events)
	}
}

func TestServersComeBackAtOtherAddresses(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithKeys(Keygen(t)), WithoutWork)
	Must(t, servers[0].Put("/v1/kv/colour", "red").Err)
	moveTo(servers, LoopbackAddress(), LoopbackAddress(), LoopbackAddress())
	awaitVotersAt(t, servers)
	moveTo(servers, servers[1].Address, servers[2].Address, servers[0].Address)
	awaitVotersAt(t, servers)
	Must(t, cmp.Or(servers[1].HoldsKey("colour", "red"), servers[2].Put("/v1/kv/colour", "blue").Err))

	servers[0].Kill()
	servers[1].Kill()
	Eventually(t, "the way out to be named", func() error { return Contains(servers[2].Try("kv", "put", "k", "v").Stderr, "operator recover") })
}
