package command

import (
	"bufio"
	"errors"
	"strconv"
	"strings"

	"github.com/muster-cluster/muster/agent"
)

var _ = declare(sectionCluster,
	command{name: "operator raft list-peers", summary: "List the servers in Raft", setup: listPeers},
	command{
		name: "operator raft remove-peer", arguments: "[SERVER]", summary: "Take a stopped server out of Raft", setup: removePeer,
		examples: []string{"muster operator raft remove-peer server-3"},
	},
	command{
		name: "operator raft transfer-leader", arguments: "[SERVER]", summary: "Hand the leadership to another server", setup: transferLeader,
		examples: []string{"muster operator raft transfer-leader server-2"},
	},
	command{name: "operator autopilot health", summary: "Show each server's health, and fail unless all are well", setup: autopilotHealth},
	command{name: "operator autopilot state", summary: "The same as health, under Consul's name", setup: autopilotHealth},
	command{
		name: "operator recover", summary: "Make a stopped server the only one, after the quorum is lost for good", setup: recoverServer,
		examples: []string{"muster operator recover -data-dir /var/lib/muster"},
	},
)

func role(leader bool) string {
	if leader {
		return "leader"
	}
	return "follower"
}

func listPeers(in *invocation) action {
	asJSON := in.jsonFlag()
	in.flags.Bool("stale", false, "accepted as in Consul; the list never needs a leader")
	return in.connect(0, 0, func() error {
		servers, err := in.client.RaftServers(in.ctx)
		if err != nil {
			return err
		} else if *asJSON {
			return printJSON(in.stdout, servers)
		}
		t := newTable(in.stdout, "Node", "ID", "Address", "State", "Voter")
		defer t.end()
		for _, s := range servers {
			t.row(s.Node, s.ID, s.Address, role(s.Leader), strconv.FormatBool(s.Voter))
		}
		return nil
	})
}

// withServer is connect for a command that acts on the server that an argument names or, as in Consul, a flag.
func (in *invocation) withServer(run func(server string) error) action {
	server := in.flags.String("id", "", "the server's `ID`")
	in.flags.StringVar(server, "address", "", "the server's `IP:port`")
	return in.connect(0, 1, func() error {
		if err := in.refuseTwoNames("server", "id", "address"); err != nil {
			return err
		} else if len(in.args) == 1 {
			return run(in.args[0])
		}
		return run(*server)
	})
}

func removePeer(in *invocation) action {
	return in.withServer(func(server string) error {
		if server == "" {
			return in.misused("give the server's name, ID or address")
		}
		if err := in.client.RemoveRaftServer(in.ctx, server); err != nil {
			return err
		}
		in.say("Server %s is out of Raft.", server)
		return nil
	})
}

func transferLeader(in *invocation) action {
	return in.withServer(func(server string) error {
		if err := in.client.TransferLeader(in.ctx, server); err != nil {
			return err
		}
		health, err := in.client.ClusterHealth(in.ctx)
		for _, s := range health.Servers {
			if s.Leader {
				in.say("Server %s leads.", s.Name)
			}
		}
		return err
	})
}

func autopilotHealth(in *invocation) action {
	asJSON := in.jsonFlag()
	return in.connect(0, 0, func() error {
		health, err := in.client.ClusterHealth(in.ctx)
		if err != nil {
			return err
		}
		if *asJSON {
			err = printJSON(in.stdout, health)
		} else {
			in.say("Healthy: %t. Failure tolerance: %d.\n", health.Healthy, health.FailureTolerance)
			t := newTable(in.stdout, "Node", "Address", "State", "Voter", "Healthy", "Gossip", "Last index", "Version")
			for _, s := range health.Servers {
				t.row(s.Name, s.Address, role(s.Leader), strconv.FormatBool(s.Voter), strconv.FormatBool(s.Healthy), s.SerfStatus,
					strconv.FormatUint(s.LastIndex, 10), s.Version)
			}
			t.end()
		}
		if err == nil && !health.Healthy {
			return exitStatus(exitFailed)
		}
		return err
	})
}

func recoverServer(in *invocation) action {
	dataDir := in.flags.String("data-dir", "", "the stopped server's data `directory`")
	yes := in.flags.Bool("yes", false, "go ahead without asking")
	return in.parse(0, 0, func() error {
		if *dataDir == "" {
			return in.misused("give the surviving server's -data-dir")
		}
		found, err := agent.Recover(*dataDir, false)
		if err != nil {
			return err
		}
		if len(found.Dropped) == 0 {
			in.say("This server is already the only one, and needs no recovery; start it.")
			return nil
		}
		in.say("This server has the log up to index %d. It will go on without %s.\n"+
			"Writes that only those have are lost, and they must never start again with their data.", found.LastIndex, strings.Join(found.Dropped, ", "))
		if !*yes {
			in.say("Type yes to go ahead:")
			if reply, _ := bufio.NewReader(in.stdin).ReadString('\n'); strings.TrimSpace(reply) != "yes" { // no input is no consent
				return errors.New("nothing has changed; answer yes, or give -yes")
			}
		}
		if _, err := agent.Recover(*dataDir, true); err != nil {
			return err
		}
		in.say("Recovered. Start this server as before, and then add servers whose data directories are empty.")
		return nil
	})
}
