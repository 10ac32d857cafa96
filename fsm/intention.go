package fsm

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// AllIntentions is the topic of every intention.
var AllIntentions = Topic{kindList, "intentions"}

// IntentionsTopic covers those whose destination is exactly this one.
func IntentionsTopic(destination string) Topic {
	return Topic{kindIntentions, structs.Fold(destination)}
}

var (
	intentions = newTable("intentions", func(i *structs.Intention) string { return join(i.Destination, i.Source) },
		func(tx *tx, i *structs.Intention) {
			tx.touch(AllIntentions)
			tx.touch(IntentionsTopic(i.Destination))
		}).from(structs.Format2)
	intentionsByID = intentions.by(func(i *structs.Intention) string { return i.ID })
)

func (s *State) intentionBetween(source, destination string) *structs.Intention {
	return intentions.get(s, join(structs.Fold(destination), structs.Fold(source)))
}

// Intention returns the named one, or nil.
func (s *State) Intention(name *wire.IntentionName) *structs.Intention {
	if name.ID != "" {
		return intentionsByID.get(s, name.ID)
	}
	return s.intentionBetween(name.Source, name.Destination)
}

// IntentionsTo returns those whose destination is exactly this one.
func (s *State) IntentionsTo(destination string) []*structs.Intention {
	return intentions.list(s, under(structs.Fold(destination)))
}

// Intentions returns those that a query selects, in the order of their precedence.
func (s *State) Intentions(q *wire.IntentionQuery) []*structs.Intention {
	matches := func(names []string, name string) bool {
		return len(names) == 0 || slices.ContainsFunc(names, func(asked string) bool { return structs.Covers(name, asked) })
	}
	found := slices.DeleteFunc(intentions.list(s, ""), func(i *structs.Intention) bool {
		return !matches(q.Sources, i.Source) || !matches(q.Destinations, i.Destination)
	})
	slices.SortFunc(found, func(a, b *structs.Intention) int {
		return cmp.Or(cmp.Compare(b.Precedence(), a.Precedence()), cmp.Compare(a.Source, b.Source), cmp.Compare(a.Destination, b.Destination))
	})
	return found
}

// Judge says whether one service may connect to another.
func (s *State) Judge(source, destination string, byDefault bool) structs.Ruling {
	return structs.Judge(source, destination, byDefault, s.intentionBetween)
}

func refuseIfDeclared(i *structs.Intention) error {
	if i != nil && i.Declared {
		return structs.Errorf(structs.Conflict, "intention %s follows from allow in fleet %q; change that, and apply it", i, i.Destination)
	}
	return nil
}

// SaveIntention returns it as stored.
var SaveIntention = newCommand(112, "save an intention", structs.Format2, func(tx *tx, in *wire.IntentionSaving) (*structs.Intention, error) {
	next := &in.Intention
	samePair := tx.intentionBetween(next.Source, next.Destination)
	before := samePair
	if in.ByID {
		before = intentionsByID.get(tx.State, next.ID)
	}
	switch {
	case in.ByID && before == nil:
		return nil, wire.NoSuchIntention(wire.IntentionName{ID: next.ID})
	case cmp.Or(refuseIfDeclared(before), refuseIfDeclared(samePair)) != nil:
		return nil, cmp.Or(refuseIfDeclared(before), refuseIfDeclared(samePair))
	case samePair != nil && (samePair != before || in.Expect != nil && *in.Expect == 0):
		return nil, structs.Errorf(structs.Conflict, "duplicate intention found: there is %s already; replace or delete that", samePair)
	case in.Expect != nil && *in.Expect != cmp.Or(before, &structs.Intention{}).ModifyIndex:
		return nil, structs.Errorf(structs.Conflict, "intention %s => %s has changed since index %d; read it again", next.Source, next.Destination, *in.Expect)
	case samePair == nil && (intentions.size(tx.State) >= structs.MaxIntentions || len(tx.IntentionsTo(next.Destination)) >= structs.MaxIntentionsPerDestination):
		return nil, structs.Errorf(structs.Conflict, "there may be %d intentions, and %d to one service; delete some", structs.MaxIntentions, structs.MaxIntentionsPerDestination)
	}
	if before != samePair {
		removeIntention(tx, before)
	}
	putIntention(tx, before, next)
	return tx.intentionBetween(next.Source, next.Destination), nil
})

func putIntention(tx *tx, before, next *structs.Intention) {
	if next.CreatedAt, next.UpdatedAt = tx.now, tx.now; before != nil {
		next.ID, next.CreatedAt = before.ID, before.CreatedAt
	}
	intentions.put(tx, next)
}

// DeleteIntention refuses one that a fleet declares.
var DeleteIntention = newCommand(113, "delete an intention", structs.Format2, func(tx *tx, in *wire.IntentionName) (structs.None, error) {
	found := tx.Intention(in)
	if found == nil {
		return structs.None{}, wire.NoSuchIntention(*in)
	} else if err := refuseIfDeclared(found); err != nil {
		return structs.None{}, err
	}
	removeIntention(tx, found)
	return structs.None{}, nil
})

// removeIntention lets the one that a fleet declares take its place.
func removeIntention(tx *tx, i *structs.Intention) {
	intentions.remove(tx, i)
	declareIntentions(tx, i.Destination)
}

// declaredBy returns the intentions that an allow stands for. They deny all others, whatever the cluster's default.
func declaredBy(fleet string, allow []string) (declared []*structs.Intention) {
	allow = structs.Each(allow, structs.Fold)
	for _, source := range slices.Compact(slices.Sorted(slices.Values(append(allow[:len(allow):len(allow)], structs.AnyService)))) {
		i := &structs.Intention{Source: source, Destination: fleet, Action: structs.IntentionDeny, Declared: true}
		if i.ID = uuid.NewSHA1(uuid.Nil, []byte(join(fleet, source))).String(); slices.Contains(allow, source) {
			i.Action = structs.IntentionAllow
		}
		if len(allow) > 0 {
			declared = append(declared, i)
		}
	}
	return declared
}

// checkAllow keeps an apply from overruling, or seeming to overrule, an intention that somebody has made by hand.
func (s *State) checkAllow(spec *structs.Spec) error {
	for _, i := range declaredBy(spec.Name, spec.Template.MeshPort().Allow) {
		if other := s.intentionBetween(i.Source, i.Destination); other != nil && !other.Declared && other.Action != i.Action {
			return structs.Errorf(structs.Conflict, "fleet %q: its allow contradicts the intention %s; change it, or `muster intention delete '%s' %s`", spec.Name, other, i.Source, spec.Name)
		}
	}
	return nil
}

// declareIntentions follows a fleet's current revision. If that has no allow, the last stands until no container needs it.
func declareIntentions(tx *tx, fleet string) {
	var wanted []*structs.Intention
	if newest := tx.newestRevision(fleet); newest != nil {
		wanted = declaredBy(fleet, newest.Template.MeshPort().Allow)
	}
	present := tx.IntentionsTo(fleet)
	if len(wanted) == 0 && (len(present) == 0 || tx.hasMeshPorts(fleet)) {
		return
	}
	for _, i := range present {
		if i.Declared && !slices.ContainsFunc(wanted, func(w *structs.Intention) bool { return w.Source == i.Source }) {
			intentions.remove(tx, i)
		}
	}
	for _, i := range wanted {
		// One that was made by hand stands, since that took a right which the fleet's owner may lack.
		if before := tx.intentionBetween(i.Source, fleet); before == nil || before.Declared && before.Action != i.Action {
			putIntention(tx, before, i)
		}
	}
}

// newestRevision does not ask the application, which a command may have yet to store.
func (s *State) newestRevision(application string) (newest *structs.Revision) {
	for r := range revisions.scan(s, under(application)) {
		newest = r
	}
	return newest
}

// hasMeshPorts gives the benefit of the doubt to a container whose revision is lost.
func (s *State) hasMeshPorts(fleet string) bool {
	for c := range containersByApplication.scan(s, under(fleet, livePart)) {
		if t := s.Template(fleet, c.Revision); c.InMesh && (t == nil || t.MeshPort().InMesh()) {
			return true
		}
	}
	return false
}

// keepIntentions spares the connections of a container that runs on after a restore, though the snapshot knows nothing of its allow.
func keepIntentions(tx *tx, present *State) {
	isDeclared := func(i *structs.Intention) bool { return i.Declared }
	for _, i := range slices.DeleteFunc(intentions.list(present, ""), func(i *structs.Intention) bool {
		return !i.Declared || !tx.hasMeshPorts(i.Destination) || slices.ContainsFunc(tx.IntentionsTo(i.Destination), isDeclared)
	}) {
		if tx.intentionBetween(i.Source, i.Destination) == nil {
			intentions.put(tx, new(*i))
		}
	}
}

// reviewIntentions drops what a snapshot had kept for containers that have since gone.
func reviewIntentions(tx *tx) {
	last := ""
	for _, i := range intentions.list(tx.State, "") {
		if i.Declared && i.Destination != last {
			last = i.Destination
			declareIntentions(tx, last)
		}
	}
}

// describeDenial says what would allow the connection.
func (s *State) describeDenial(source, destination string, v structs.Ruling) string {
	text := denial(source, destination)
	if app := s.Application(destination); app != nil && v.By != nil && v.By.Declared {
		if port := s.Template(app.Name, app.Revision).MeshPort(); port.InMesh() {
			return fmt.Sprintf("%s; to allow it, add %q to allow in port %q of fleet %q", text, source, port.Name, destination)
		}
	}
	if v.By != nil {
		text += ", through the intention " + v.By.String()
	}
	return fmt.Sprintf("%s; to allow it, run `muster intention create -replace %s %s`", text, source, destination)
}
