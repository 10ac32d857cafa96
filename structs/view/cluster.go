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

// DrainStatus says what a node's drain still waits for.
type DrainStatus struct {
	Node string
	// Drain is nil if the node is not being drained.
	Drain *structs.NodeDrain
	Left  []Straggler
	// Volumes are those that have yet to leave it.
	Volumes []VolumeStatus `codec:"volumes,omitempty" json:",omitempty" since:"2,optional"`
}

// Straggler is a container on a node that is being drained.
type Straggler struct {
	Container, Application string
	// Why reads after "waiting for".
	Why       string
	CreatedAt structs.Time
	// HeldSince is zero unless it is held.
	HeldSince structs.Time
}

// StragglerOf says why a container has not left. Its application's status is nil if that is gone.
func StragglerOf(c *structs.Container, app *ApplicationStatus) Straggler {
	return Straggler{Container: c.ID, Application: c.Application, HeldSince: c.HeldSince, Why: whyLeft(c, app), CreatedAt: c.CreatedAt}
}

func whyLeft(c *structs.Container, app *ApplicationStatus) string {
	switch {
	case c.SilentSince != 0:
		return fmt.Sprintf("its node, which is silent; `muster force-leave %s` gives up on it", c.Node)
	case c.Stop != nil:
		return "it to stop"
	case c.Drain != nil || app == nil:
		return c.ReleaseCondition()
	case app.EveryNode:
		return "the others to go, since it runs on every node"
	case app.Kind != structs.Fleet:
		return "it to finish"
	case c.Writes.Exclusive():
		return fmt.Sprintf("`muster stop %s` or a deadline, since its data is in %s and it can run nowhere else", app.Name, c.Writes.ExclusivePath())
	case c.VolumeDir != "":
		return "its volumes to be copied"
	case app.Waiting != "":
		return "its replacement (" + app.Waiting + ")"
	case app.Unready != "":
		return "its replacement (" + app.Unready + ")"
	}
	return "its replacement to be ready"
}

// QueueStatus is a queue with a summary of the work in it and below it.
type QueueStatus struct {
	structs.Queue
	// Bounds is the guarantee and the max as amounts of the cluster as it is now.
	Bounds structs.Bounds
	// Counted has the same for each kind of counted resource that its nodes offer, or that it uses.
	Counted []CountedShare `codec:"counted,omitempty" json:",omitempty" since:"2,optional"`
	// State is "running", "draining" or "stopped".
	State string
	// Applications counts the unfinished ones, and Waiting the containers that they lack.
	Applications, Waiting int
}

// CountedShare is how a queue stands with one kind of counted resource, such as GPUs.
type CountedShare struct {
	Name                 string
	Used, Guarantee, Max int
}

// NoSuchQueue is the error for a name that is not among the known ones.
func NoSuchQueue(code structs.Code, name string, known []string) error {
	return structs.Errorf(code, "there is no queue %q; `muster queues` lists them.%s", name, structs.DidYouMean(name, known))
}
