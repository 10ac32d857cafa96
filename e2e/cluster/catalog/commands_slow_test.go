//go:build slow

package catalog

import (
	"cmp"
	"testing"
	"time"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// The holder's agent freezes, so it learns nothing: only its own clock can stop its child.
func TestLockThatIsCutOffStopsItsChildFirst(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 1, WithoutWork)
	client := StartClient(t, servers, WithoutWork)
	var unrenewed struct{ ID string }
	created := time.Now()
	Must(t, servers[0].Put("/v1/session/create", `{"TTL": "10s"}`).Decode(&unrenewed))
	holder, pid := holdLock(t, client, "-timeout=1h", "job")
	var held []struct{ Session string }
	Must(t, servers[0].Get("/v1/kv/job/.lock").Decode(&held))

	client.Pause()
	Must(t, servers[0].Put("/v1/session/destroy/"+held[0].Session, "").Err) // the soonest that the servers could give up on it
	holdLock(t, servers[0], "job")
	Must(t, cmp.Or(Equal(ProcessRuns(pid), false), Contains(holder.Output(), "asked to stop")))

	Eventually(t, "the session with a TTL to expire", func() error { return Equal(servers[0].Get("/v1/session/info/"+unrenewed.ID).Body, "[]") })
	Must(t, Equal(time.Since(created) >= 20*time.Second, true))
	Must(t, Contains(holder.Wait().Stderr, "could not be renewed"))
}
