package view

import (
	"cmp"
	"fmt"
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

// MaxConcerns is how many concerns an Overview lists.
const MaxConcerns = 50

// Severity says how soon a concern wants a person.
type Severity string

// The severities.
const (
	SeverityCritical Severity = "critical"
	SeverityWarning  Severity = "warning"
	// SeverityNotice is for what works as meant, but waits for somebody.
	SeverityNotice Severity = "notice"
)

var severitiesGravestFirst = []Severity{SeverityCritical, SeverityWarning, SeverityNotice}

// Concern is something that needs attention.
type Concern struct {
	Severity Severity
	// Subject is "node", "service" or "application".
	Subject, Name, Message string
}

// SetConcerns keeps the gravest of the concerns, and counts the rest.
func (o *Overview) SetConcerns(all []Concern) {
	slices.SortStableFunc(all, func(a, b Concern) int {
		return cmp.Compare(slices.Index(severitiesGravestFirst, a.Severity), slices.Index(severitiesGravestFirst, b.Severity))
	})
	o.Concerns = all[:min(len(all), MaxConcerns)]
	o.Unlisted = len(all) - len(o.Concerns)
}

// Concerns returns the one thing, if any, that most needs attention in an application.
func (s *ApplicationStatus) Concerns() []Concern {
	one := func(severity Severity, format string, args ...any) []Concern {
		return []Concern{{severity, "application", s.Name, fmt.Sprintf(format, args...)}}
	}
	switch {
	case s.State == StateFailing:
		return one(SeverityCritical, "keeps crashing: %s", s.LastFailure)
	case s.State == StateFailed && !s.Transient:
		return one(SeverityCritical, "has failed: %s", cmp.Or(s.LastFailure, "see its events"))
	case s.State == StateStopping && s.Held > 0:
		return one(SeverityNotice, "is stopping, and waits for %d held", s.Held)
	case !s.Unfinished():
		return nil
	case s.State == StateCanary:
		return one(SeverityNotice, "the canaries of revision %d are ready, and wait to be promoted", s.Revision)
	case s.State == StatePaused:
		return one(SeverityNotice, "the rollout of revision %d is paused", s.Revision)
	case s.Kind == structs.Job && s.Running > 0:
		return nil // it is usual for a job's indexes to wait their turn
	case s.Waiting != "":
		return one(SeverityWarning, "%s", s.Waiting)
	case s.RolledBack != nil:
		return one(SeverityWarning, "%s", s.RolledBack)
	case s.Unready != "":
		return one(SeverityWarning, "not ready: %s", s.Unready)
	}
	return nil
}

// Concerns returns the one thing, if any, that most needs attention in a node. It takes
// the node's own checks, and its worker or nil.
func (s *NodeSummary) Concerns(checks []*structs.HealthCheck, w *structs.Worker) []Concern {
	one := func(severity Severity, format string, args ...any) []Concern {
		return []Concern{{severity, "node", s.Name, fmt.Sprintf(format, args...)}}
	}
	switch {
	case s.State == NodeFailed:
		return one(SeverityCritical, "has failed: no other agent can reach it")
	case s.State == NodeSilent:
		return one(SeverityCritical, "is silent: the leader has lost touch with it")
	case w != nil && w.Disk != structs.Fits:
		return one(SeverityCritical, "takes no new work: it is a node %s", w.Disk)
	case s.Health != structs.Passing:
		return []Concern{concernOfChecks("node", s.Name, checks)}
	case s.State == NodeDraining:
		return one(SeverityNotice, "is being drained: %d left, %d held", s.Containers, s.Held)
	}
	return nil
}

// ServiceConcern describes one or more checks of a service that do not pass.
func ServiceConcern(failing []*structs.HealthCheck) Concern {
	return concernOfChecks("service", failing[0].ServiceName, failing)
}

func concernOfChecks(subject, name string, checks []*structs.HealthCheck) Concern {
	worst := slices.MinFunc(checks, func(a, b *structs.HealthCheck) int { return compareHealth(a.Status, b.Status) })
	message := fmt.Sprintf("check %s is %s on %s", cmp.Or(worst.Name, worst.CheckID), worst.Status, worst.Node)
	if worst.Output != "" {
		const quotedBytes = 200
		message += ": " + structs.TrimOutput(worst.Output[:min(len(worst.Output), quotedBytes)])
	}
	return Concern{Severity(worst.Status), subject, name, message}
}

// CheckServiceNode is an instance with its node and the checks of both.
type CheckServiceNode struct {
	Node    *structs.Node
	Service *structs.NodeService
	Checks  []*structs.HealthCheck
}

// Health returns the worst status among the checks.
func (c CheckServiceNode) Health() structs.Health {
	worst := structs.Passing
	for _, check := range c.Checks {
		switch check.Status {
		case structs.Critical:
			return structs.Critical
		case structs.Warning:
			worst = structs.Warning
		case structs.Passing:
		}
	}
	return worst
}

// Address returns where the instance is reached: its own address, or its node's.
func (c CheckServiceNode) Address() string { return cmp.Or(c.Service.Address, c.Node.Address) }

// NodeServices is a node with all that is registered on it.
type NodeServices struct {
	Node     *structs.Node // nil if there is no such node
	Services []*structs.NodeService
	Checks   []*structs.HealthCheck
}
