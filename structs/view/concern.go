package view

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-cluster/muster/structs"
)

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
