package catalog

import (
	"cmp"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// A leader renews only a session whose timer it runs.
func TestANewLeaderTimesTheSessionsThatItInherits(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithoutWork)
	leader := LeaderOf(t, servers...)
	var session struct{ ID string }
	Must(t, leader.Put("/v1/session/create", `{"TTL": "1h", "Checks": []}`).Decode(&session))
	leader.Kill()
	renewed := LeaderOf(t, Except(servers, leader)...).Put("/v1/session/renew/"+session.ID, "")
	Must(t, cmp.Or(renewed.Err, Contains(renewed.Body, session.ID)))
}
