package command

import (
	"bufio"
	"errors"
	"strconv"
	"strings"

	"github.com/muster-cluster/muster/agent"
)

var _ = declare(sectionCluster,
	command{name: "operator raft list-peers", summary: "List the servers in Raft", run: listPeers},
	command{
		name: "operator raft remove-peer", arguments: "[SERVER]", summary: "Take a stopped server out of Raft", run: removePeer,
		examples: []string{"muster operator raft remove-peer server-3"},
	},
	command{
		name: "operator raft transfer-leader", arguments: "[SERVER]", summary: "Hand the leadership to another server", run: transferLeader,
		examples: []string{"muster operator raft transfer-leader server-2"},
	},
	command{name: "operator autopilot health", summary: "Show each server's health, and fail unless all are well", run: autopilotHealth},
	command{name: "operator autopilot state", summary: "The same as health, under Consul's name", run: autopilotHealth},
	command{
		name: "operator recover", summary: "Make a stopped server the only one, after the quorum is lost for good", run: recoverServer,
		examples: []string{"muster operator recover -data-dir /var/lib/muster"},
	},
)

func role(leader bool) string {
	if leader {
		return "leader"
	}
	return "follower"
}

func listPeers(in *invocation) error {
	asJSON := in.jsonFlag()
	in.flags.Bool("stale", false, "accepted as in Consul; the list never needs a leader")
	if err := in.connect(0, 0); err != nil {
		return err
	}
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
}

// connectForServer returns the server that an argument names or, as in Consul, a flag.
func (in *invocation) connectForServer() (server string, _ error) {
	in.flags.StringVar(&server, "id", "", "the server's `ID`")
	in.flags.StringVar(&server, "address", "", "the server's `IP:port`")
	if err := in.connect(0, 1); err != nil {
		return "", err
	} else if len(in.args) == 1 {
		server = in.args[0]
	}
	return server, in.refuseTwoNames("server", "id", "address")
}

func removePeer(in *invocation) error {
	server, err := in.connectForServer()
	if err != nil {
		return err
	} else if server == "" {
		return in.misused("give the server's name, ID or address")
	}
	if err := in.client.RemoveRaftServer(in.ctx, server); err != nil {
		return err
	}
	in.say("Server %s is out of Raft.", server)
	return nil
}

func transferLeader(in *invocation) error {
	server, err := in.connectForServer()
	if err != nil {
		return err
	}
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
}

func autopilotHealth(in *invocation) error {
	asJSON := in.jsonFlag()
	if err := in.connect(0, 0); err != nil {
		return err
	}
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
}

func recoverServer(in *invocation) error {
	dataDir := in.flags.String("data-dir", "", "the stopped server's data `directory`")
	yes := in.flags.Bool("yes", false, "go ahead without asking")
	if err := in.parse(0, 0); err != nil {
		return err
	} else if *dataDir == "" {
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
}
