package cluster

import (
	"slices"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestADeadServerKeepsItsVoteUntilAnotherHasOne(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithoutWork)
	leader := LeaderOf(t, servers...)
	dead := Except(servers, leader)[0]
	dead.Kill()
	AwaitMemberStatus(t, leader, dead, api.MemberFailed)
	NewAgent(t, WithoutWork, WithFlags("-server"), Joining(leader)).Start()
	Eventually(t, "the dead server to be removed", func() error {
		var raft struct {
			Servers []struct {
				Address string
				Voter   bool
			}
		}
		if err := leader.Get("/v1/operator/raft/configuration").Decode(&raft); err != nil {
			return err
		}
		var voters []string
		for _, server := range raft.Servers {
			if server.Voter {
				voters = append(voters, server.Address)
			}
		}
		if len(voters) < len(servers) {
			t.Fatalf("only %v vote", voters)
		}
		return Equal(slices.Contains(voters, dead.Address+":8300"), false)
	})
}
