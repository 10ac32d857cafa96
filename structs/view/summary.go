package view

import (
	"cmp"
	"slices"

	"github.com/muster-cluster/muster/structs"
)

// Authorizer says what a caller may see. A summary counts nothing else, since a count gives a thing away too.
type Authorizer interface {
	SeesNode(name string) bool
	SeesService(name string) bool
	SeesQueue(name string) bool
	SeesContainersOf(application string) bool
	// SeesKeysUnder is the right to read every key that starts with a prefix.
	SeesKeysUnder(prefix string) bool
	// SeesRoom is the right to know the visible nodes' capacity, and how much of it is used.
	SeesRoom() bool
}

// Overview sums up a cluster.
type Overview struct {
	// Capacity and Used leave out silent nodes.
	Capacity, Used   structs.Resources
	Containers, Held int
	// Concerns has the gravest first, and Unlisted counts those beyond MaxConcerns.
	Concerns []Concern
	Unlisted int
}

// NodeState sums up a node.
type NodeState string

// The states of a node.
const (
	NodeReady    NodeState = "ready"
	NodeDraining NodeState = "draining"
	NodeDrained  NodeState = "drained"
	NodeSilent   NodeState = "silent"
	NodeFailed   NodeState = "failed"
)

// NodeSummary is what the catalog, gossip and the scheduler know of a node.
type NodeSummary struct {
	Name, Address string
	Meta          map[string]string
	// Server is the address of its server port, and empty for any other node.
	Server string
	State  NodeState
	// Health is the worst of its own checks.
	Health structs.Health
	// Room is nil if it takes no work.
	Room             *NodeRoom
	Containers, Held int
}

// NodeRoom is how full a worker is.
type NodeRoom struct {
	Capacity, Used structs.Resources
	// Use is the granted share of whichever resource is scarcer, from 0 to 1.
	Use   float64
	Drain *structs.NodeDrain
}

// SummarizeNode takes a node's own checks and the counts of its containers. The member and the worker may be nil.
func SummarizeNode(node *structs.Node, member *structs.Member, w *structs.Worker, checks []*structs.HealthCheck, counts ContainerCounts) NodeSummary {
	s := NodeSummary{
		Name: node.Node, Address: node.Address, Meta: node.Meta, State: NodeReady, Health: WorstOf(checks),
		Containers: counts.Live, Held: counts.Held,
	}
	if member != nil && member.Server != nil {
		s.Server = member.ServerAddress()
	}
	if w != nil {
		s.Room = &NodeRoom{Capacity: w.Capacity, Used: w.Used, Use: w.Used.DominantShare(w.Capacity), Drain: w.Drain}
	}
	switch {
	case member != nil && member.Status == structs.MemberFailed:
		s.State = NodeFailed
	case w == nil:
	case w.SilentSince != 0:
		s.State = NodeSilent
	case w.Drain != nil && w.Used != structs.Resources{}:
		s.State = NodeDraining
	case w.Drain != nil:
		s.State = NodeDrained
	}
	return s
}

// ServiceSummary counts a service's instances by their health.
type ServiceSummary struct {
	Name   string
	Tags   []string
	Health structs.Health
	Counts map[structs.Health]int
}

// SummarizeService takes one or more instances of one service.
func SummarizeService(instances []CheckServiceNode) ServiceSummary {
	s := ServiceSummary{Name: instances[0].Service.Service, Health: structs.Passing, Counts: map[structs.Health]int{}}
	for _, instance := range instances {
		health := WorstOf(instance.Checks)
		s.Counts[health]++
		s.Health, s.Tags = worse(s.Health, health), append(s.Tags, instance.Service.Tags...)
	}
	slices.Sort(s.Tags)
	s.Tags = slices.Compact(s.Tags)
	return s
}

var healthsWorstFirst = []structs.Health{structs.Critical, structs.Warning, structs.Passing}

func compareHealth(a, b structs.Health) int {
	return cmp.Compare(slices.Index(healthsWorstFirst, a), slices.Index(healthsWorstFirst, b))
}

func worse(a, b structs.Health) structs.Health {
	if compareHealth(b, a) < 0 {
		return b
	}
	return a
}

// WorstOf returns the worst status among checks. With none it is Passing.
func WorstOf(checks []*structs.HealthCheck) structs.Health {
	worst := structs.Passing
	for _, check := range checks {
		worst = worse(worst, check.Status)
	}
	return worst
}

// Borrowed returns what the queue uses beyond its guarantee.
func (q *QueueStatus) Borrowed() structs.Resources {
	over := q.Used.Minus(q.Bounds.Guarantee)
	return structs.Resources{CPU: max(over.CPU, 0), Memory: max(over.Memory, 0)}
}
