package structs

import (
	"maps"
	"reflect"
	"slices"
)

// Revision is one version of an application: all that a rollback to it restores.
type Revision struct {
	Application string   `codec:"application"`
	Number      int      `codec:"number"`
	Template    Template `codec:"template"`
	Terms
	// Restart is the revision that the latest restart made. Revisions that differ in it share no containers.
	Restart int `codec:"restart,omitempty"`
	// Cause says what made it. Failed is set if it failed its probation, or its rollout missed its deadline or was overtaken.
	Cause  string `codec:"cause"`
	Failed bool   `codec:"failed,omitempty"`
	// UsesHostPorts is what the template says, kept since that takes a search of all its text.
	UsesHostPorts bool `codec:"uses_host_ports,omitempty" since:"2"`
	// Rejected is set if a person has rolled back from it.
	Rejected  bool `codec:"rejected,omitempty" since:"2"`
	CreatedAt Time `codec:"created_at"`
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

// Same reports whether two revisions have the same settings.
func (r *Revision) Same(other *Revision) bool {
	return reflect.DeepEqual(r.Template, other.Template) && reflect.DeepEqual(r.Terms, other.Terms)
}

// SameProcess reports whether a container of one revision can pass to the other without a restart, if its node suits both.
func (r *Revision) SameProcess(other *Revision) bool {
	return r.Restart == other.Restart && r.EveryNode == other.EveryNode && maps.Equal(r.Counted, other.Counted) &&
		reflect.DeepEqual(r.Template.ProcessSettings(), other.Template.ProcessSettings())
}

// Admits reports whether a worker meets the constraints.
func (t *Terms) Admits(w *Worker) bool {
	return !slices.ContainsFunc(t.Constraints, func(c Constraint) bool { return !c.MetBy(w) })
}

// ProcessSettings leaves out what a running container is not affected by, or reads from its revision when it is needed.
func (t Template) ProcessSettings() Template {
	t.ServicePort, t.Tags, t.Meta, t.ShutdownDelay, t.Grace, t.ClaimTTL, t.ImageAuthKV = "", nil, nil, nil, nil, 0, ""
	t.Mounts = slices.Clone(t.Mounts)
	for i := range t.Mounts {
		t.Mounts[i].Shared = nil // that shows in the lease
	}
	values := map[string]string{}
	for _, key := range t.Keys() {
		values[key] = t.Resolved.Values[key]
	}
	t.Resolved.Values = values
	return t
}
