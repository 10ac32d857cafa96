package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
)

// ServerHealth is one server in Raft, as the leader has just found it.
type ServerHealth struct {
	structs.Peer
	Name        string
	Version     string
	Status      structs.MemberStatus
	Leader      bool
	Answers     bool
	Healthy     bool
	LastContact structs.Duration
	LastTerm    uint64
	LastIndex   uint64
}

// ClusterHealth lists the servers in Raft.
type ClusterHealth []ServerHealth

// Voters counts the voters, and those of them that are healthy.
func (h ClusterHealth) Voters() (all, healthy int) {
	for _, server := range h {
		if server.Voter {
			if all++; server.Healthy {
				healthy++
			}
		}
	}
	return all, healthy
}

// FailureTolerance is how many more voters can fail while a quorum remains.
func (h ClusterHealth) FailureTolerance() int {
	all, healthy := h.Voters()
	return max(healthy-quorum(all), 0)
}

func quorum(voters int) int { return voters/2 + 1 }

// Find returns the server that has the given name, ID or address.
func (h ClusterHealth) Find(wanted string) (ServerHealth, error) {
	var names []string
	for _, server := range h {
		if names = append(names, server.Name); structs.Fold(server.Name) == structs.Fold(wanted) || server.ID == wanted || server.Address == wanted {
			return server, nil
		}
	}
	return ServerHealth{}, structs.Errorf(structs.NotFound, "no server in Raft has the name, ID or address %q; they are %s", wanted, strings.Join(names, ", "))
}

// CheckRemoval refuses to take out a server if the rest would have no healthy quorum.
func (h ClusterHealth) CheckRemoval(server ServerHealth) error {
	rest := slices.DeleteFunc(slices.Clone(h), func(other ServerHealth) bool { return other.ID == server.ID })
	voters, healthy := rest.Voters()
	if !server.Voter || !server.Healthy || healthy >= quorum(voters) {
		return nil
	}
	facts := fmt.Sprintf("%d of the %d voters left would be healthy, and %d are needed; first bring back or remove a failed server", healthy, voters, quorum(voters))
	if voters == 0 {
		facts = "it is the only voter; first add another server"
	}
	return structs.Errorf(structs.Conflict, "without server %q the cluster would lose its quorum: %s", server.Name, facts)
}
