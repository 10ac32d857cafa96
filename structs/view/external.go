package view

import (
	"cmp"
	"strings"

	"github.com/muster-cluster/muster/structs"
)

// Stage is where an external application is in its life, in YARN's terms.
type Stage string

// The stages. StageFinished means that the master finished, whatever its verdict.
const (
	StageAccepted Stage = "accepted"
	StageRunning  Stage = "running"
	StageFinished Stage = "finished"
	StageFailed   Stage = "failed"
	StageKilled   Stage = "killed"
)

// ApplicationReport describes an external application. Its Verdict is set at any end,
// and its Diagnostics say why it waits, if it does.
type ApplicationReport struct {
	structs.ExternalState
	Attempt            structs.AttemptID
	User, Queue        string
	Priority           int
	Stage              Stage
	CreatedAt, EndedAt structs.Time
	// Containers counts the live ones, which take Used, and Waiting those that it lacks.
	Containers, Waiting int
	Used                structs.Resources
	// Master is the current attempt's, while that is on record.
	Master *GrantReport
	// Secret is for the owner of an unmanaged application to run its master with. Lists leave it out.
	Secret string
}

// ReportOf describes an external application with its live containers.
func ReportOf(app *structs.Application, live []*structs.Container) ApplicationReport {
	r := ApplicationReport{
		ExternalState: *app.External, Attempt: app.AttemptID(), User: app.User, Queue: app.Queue, Priority: app.Priority,
		CreatedAt: app.CreatedAt, EndedAt: cmp.Or(app.EndedAt, app.StoppedAt), Containers: len(live), Waiting: app.Missing,
	}
	switch {
	case r.Verdict != "":
		r.Stage = StageFinished
	case app.EndedAt != 0:
		r.Stage = StageFailed
	case app.Stopped:
		r.Stage = StageKilled
	case r.Registered:
		r.Stage = StageRunning
	default:
		r.Stage = StageAccepted
	}
	if r.Verdict = app.Verdict(); r.Verdict == "" {
		r.Diagnostics = cmp.Or(app.Waiting, r.Diagnostics)
	}
	for _, c := range live {
		r.Used = r.Used.Plus(c.Resources)
	}
	return r
}

// GrantReport describes a container to its master.
type GrantReport struct {
	ID structs.ContainerID
	structs.Want
	// Name is the ID by which muster's commands know it.
	Name, Node, Address string
	Resources           structs.Resources
	// Launched is set once it has been given something to run.
	Launched, Ended    bool
	CreatedAt, EndedAt structs.Time
	ExitStatus         int
	Diagnostics        string
}

// ReportOfGrant describes a container that has a Grant.
func ReportOfGrant(c *structs.Container) GrantReport {
	r := GrantReport{
		ID: c.Grant.ID, Want: c.Grant.Want, Name: c.ID, Node: c.Node, Address: c.Address, Resources: c.Resources,
		Launched: c.Grant.Launched, Ended: c.Over(), CreatedAt: c.CreatedAt, EndedAt: c.EndedAt, ExitStatus: structs.ExitNotEnded,
	}
	switch exit := c.Process.Exit; {
	case !r.Ended:
	case c.Drain != nil:
		r.ExitStatus, r.Diagnostics = c.DrainExitStatus(), c.Drain.Reason
	case exit.Code == structs.ExitUnknown:
		r.ExitStatus, r.Diagnostics = structs.ExitAborted, exit.Message
	case exit.IsOutOfMemory():
		r.ExitStatus, r.Diagnostics = structs.ExitOverMemory, exit.String()
	default:
		r.ExitStatus, r.Diagnostics = exit.Code, exit.String()
	}
	return r
}

// NodeReport describes a node that takes work.
type NodeReport struct {
	Node, Address, Rack string
	Used, Capacity      structs.Resources
	Containers          int
	Meta                map[string]string
	// Trouble is why it takes no work now, or Fits.
	Trouble structs.Refusal
}

// QueueRights is what a caller may do in a queue.
type QueueRights struct {
	Queue              string
	Submit, Administer bool
}

// RootQueue is YARN's name for the whole cluster, above the top queues.
const RootQueue = "root"

// QueueReport describes a queue in fractions, each of the resource of which it is largest.
type QueueReport struct {
	Name, State string
	// Guarantee and Max are shares of the parent's, and Load is what it uses over its guarantee.
	Guarantee, Max, Load float64
	Children             []QueueReport
}

// ReportQueue describes the named queue and all below it. Unless a queue
// has such a name, RootQueue stands for all, and may come before a name.
func ReportQueue(name string, all []QueueStatus) (QueueReport, error) {
	var names []string
	for _, wanted := range []string{name, strings.TrimPrefix(name, RootQueue+".")} {
		for _, q := range all {
			if names = append(names, q.Name); q.Name == wanted {
				return reportQueue(q, all), nil
			}
		}
	}
	if name != RootQueue && name != "" {
		return QueueReport{}, NoSuchQueue(structs.NotFound, name, names)
	}
	root := QueueStatus{State: "running", Queue: structs.Queue{QueueSpec: structs.QueueSpec{Guarantee: structs.Evenly(structs.Whole), Max: structs.Evenly(structs.Whole)}}}
	for _, q := range all {
		if structs.ParentQueue(q.Name) == "" {
			root.Used, root.Bounds.Guarantee = root.Used.Plus(q.Used), root.Bounds.Guarantee.Plus(q.Bounds.Guarantee)
		}
	}
	return reportQueue(root, all), nil
}

func reportQueue(q QueueStatus, all []QueueStatus) QueueReport {
	fraction := func(s structs.Share) float64 { return float64(max(s.CPU, s.Memory)) / float64(structs.Whole) }
	r := QueueReport{
		Name: cmp.Or(q.Name, RootQueue), State: q.State,
		Guarantee: fraction(q.Guarantee), Max: fraction(q.Max), Load: q.Used.DominantShare(q.Bounds.Guarantee),
	}
	for _, child := range all {
		if structs.ParentQueue(child.Name) == q.Name {
			r.Children = append(r.Children, reportQueue(child, all))
		}
	}
	return r
}

// Holds reports whether the named queue is this one or below it.
func (q *QueueReport) Holds(queue string) bool {
	return q.Name == RootQueue || strings.HasPrefix(queue+".", q.Name+".")
}
