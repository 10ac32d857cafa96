package structs

import (
	"maps"
	"reflect"
	"slices"
)

// Edition is a revision of a fleet or job: all that a rollback to it restores.
type Edition struct {
	Origin
	Template Template
}

// Origin is what is kept of a fleet's or job's revision besides its template.
type Origin struct {
	Application string `codec:"application"`
	Number      int    `codec:"number"`
	Terms
	// Restart is the revision that the latest restart made. Editions that differ in it share no containers.
	Restart int `codec:"restart,omitempty"`
	// Cause says what made it. Failed is set if its rollout missed its deadline or was overtaken.
	Cause     string `codec:"cause"`
	Failed    bool   `codec:"failed,omitempty"`
	CreatedAt Time   `codec:"created_at"`
	RaftIndex
}

// Terms is the part of Placing that running containers are held to.
type Terms struct {
	Constraints []Constraint   `codec:"constraints,omitempty"`
	EveryNode   bool           `codec:"every_node,omitempty"`
	Counted     map[string]int `codec:"counted,omitempty"`
}

// Terms returns the settings whose change makes a new revision.
func (p *Placing) Terms() Terms {
	return Terms{Constraints: p.Constraints, EveryNode: p.EveryNode, Counted: p.Counted}
}

// Same reports whether two editions have the same settings.
func (e *Edition) Same(other *Edition) bool {
	return reflect.DeepEqual(e.Template, other.Template) && reflect.DeepEqual(e.Terms, other.Terms)
}

// SameProcess reports whether a container of one edition can pass to the other without a restart, if its node suits both.
func (e *Edition) SameProcess(other *Edition) bool {
	return e.Restart == other.Restart && e.EveryNode == other.EveryNode && maps.Equal(e.Counted, other.Counted) &&
		reflect.DeepEqual(e.Template.process(), other.Template.process())
}

// Admits reports whether a worker meets the constraints.
func (t *Terms) Admits(w *Worker) bool {
	return !slices.ContainsFunc(t.Constraints, func(c Constraint) bool { return !c.MetBy(w) })
}

// process leaves out what a running container is not affected by, or reads from its revision when it is needed.
func (t Template) process() Template {
	t.ServicePort, t.Tags, t.Meta, t.ShutdownDelay, t.Grace, t.ClaimTTL, t.ImageAuthKV = "", nil, nil, nil, nil, 0, ""
	values := map[string]string{}
	for _, key := range t.Keys() {
		values[key] = t.Resolved.Values[key]
	}
	t.Resolved.Values = values
	return t
}

// PastRevision is a line in the list of an application's revisions.
type PastRevision struct {
	Number    int
	Cause     string
	Failed    bool
	CreatedAt Time
	// Live counts its containers that have not ended.
	Live int
}
