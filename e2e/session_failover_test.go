package e2e

import (
	"cmp"
	"testing"
)

// A leader renews only a session whose timer it runs.
func TestANewLeaderTimesTheSessionsThatItInherits(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 3, withoutWork)
	leader := leaderOf(t, servers...)
	var session struct{ ID string }
	must(t, leader.put("/v1/session/create", `{"TTL": "1h", "Checks": []}`).decode(&session))
	leader.kill()
	renewed := leaderOf(t, except(servers, leader)...).put("/v1/session/renew/"+session.ID, "")
	must(t, cmp.Or(renewed.Err, contains(renewed.Body, session.ID)))
}
