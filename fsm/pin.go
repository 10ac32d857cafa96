package fsm

import (
	"cmp"
	"slices"
	"sync"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

var (
	pins = newTable("pins", func(p *structs.Pin) string { return pinKey(p.Application, p.Index) }, nil).from(structs.Format2)

	pinsByNode = pins.by(func(p *structs.Pin) string { return onNode(p.Node, pinKey(p.Application, p.Index)) })
)

func pinKey(fleet string, index int) string { return join(fleet, sortable(index)) }

// Pins returns those of a fleet, by index.
func (s *State) Pins(fleet string) []*structs.Pin { return pins.list(s, under(fleet)) }

// PinsOn returns those on a node.
func (s *State) PinsOn(node string) []*structs.Pin { return pinsByNode.list(s, underNode(node)) }

// IsPinned reports whether containers with this need stay on the node where they first ran.
func IsPinned(app *structs.Application, need structs.Need) bool {
	return app.Kind == structs.Fleet && !app.EveryNode && need.Writes.Exclusive()
}

// NeedAt narrows a need to the node that has the index's data, if any does.
func (s *State) NeedAt(app *structs.Application, need structs.Need, index int) structs.Need {
	if need = s.needAtPin(app, need, index); len(need.Volumes) > 0 {
		return s.needWithVolumes(app, need, index)
	}
	return need
}

func (s *State) needAtPin(app *structs.Application, need structs.Need, index int) structs.Need {
	if !need.Writes.Exclusive() {
		return need
	}
	// Where there is no choice of node, an older one will do. The leader alone then keeps a second writer out.
	if pin := pins.get(s, pinKey(app.Name, index)); IsPinned(app, need) && pin.Binds(need) {
		need.Node = pin.Node
	} else if !app.EveryNode {
		need.Demands.Features = append(slices.Clip(need.Demands.Features), structs.FeatureExclusiveMounts)
	}
	return need
}

// NodesToAvoid returns a need's Avoid, for one that has no node yet.
func (s *State) NodesToAvoid(need structs.Need) (avoid map[string]structs.Write) {
	if len(need.Writes) == 0 {
		return nil
	}
	for pin := range pins.scan(s, "") {
		if s.keepsOut(pin, need) {
			if avoid == nil {
				avoid = map[string]structs.Write{}
			}
			avoid[structs.Fold(pin.Node)] = pin.Writes[slices.IndexFunc(pin.Writes, need.Writes.Exclude)]
		}
	}
	return avoid
}

// keepsOut reports whether a newcomer would take over the data of a fleet that will want it again.
func (s *State) keepsOut(pin *structs.Pin, need structs.Need) bool {
	fleet := s.Application(pin.Application)
	if need.Node != "" || fleet == nil || fleet.Stopped || fleet.Count == 0 || !slices.ContainsFunc(pin.Writes, need.Writes.Exclude) {
		return false
	}
	if !need.Writes.Exclusive() && need.Writes[0].Application == fleet.Name {
		return false // it is the fleet's own earlier revision
	}
	wanted := s.Need(fleet, fleet.Revision)
	return IsPinned(fleet, wanted) && pin.Binds(wanted) && slices.ContainsFunc(wanted.Writes, need.Writes.Exclude)
}

func (s *State) keptOut(node string, need structs.Need) bool {
	return len(need.Writes) > 0 && slices.ContainsFunc(s.PinsOn(node), func(p *structs.Pin) bool { return s.keepsOut(p, need) })
}

// followPin pins an index when it is first placed, since its node may start it and then go silent.
// An index that a constraint has moved keeps its old pin until it is ready, so that a failed move goes back.
func followPin(tx *tx, before, c *structs.Container) {
	if !c.Writes.Exclusive() {
		return
	}
	if app := tx.Application(c.Application); app == nil || !IsPinned(app, structs.Need{Writes: c.Writes}) {
		return
	}
	switch pin := pins.get(tx.State, pinKey(c.Application, c.Index)); {
	case pin == nil && !c.Ended():
		pins.put(tx, pinOf(c))
	case pin == nil || before == nil || c.Revision == 0:
	case pin.Node == c.Node && !before.Started() && c.Started():
		used := pinOf(c)
		used.Container, used.Moving = "", pin.Moving
		pins.put(tx, used)
	case pin.Node != c.Node && !before.WasReady && c.WasReady:
		pins.put(tx, pinOf(c))
		fleet := applications.edit(tx, c.Application)
		note(tx, fleet, "index %d has moved to node %s, and left its data on node %s", c.Index, c.Node, pin.Node)
		applications.put(tx, fleet)
	}
}

// allowMoves lets the indexes go that the constraints have left out, if some node meets those. With none, it keeps all in place.
func allowMoves(tx *tx, fleet string, constraints []structs.Constraint) (changed bool) {
	terms := structs.Terms{Constraints: constraints}
	hasTarget := sync.OnceValue(func() bool { return slices.ContainsFunc(tx.Workers(), terms.Admits) })
	for _, pin := range tx.Pins(fleet) {
		if moving := pin.IsLeftOutOf(constraints) && hasTarget(); moving != pin.Moving {
			pin, changed = new(*pin), true
			pin.Moving = moving
			pins.put(tx, pin)
		}
	}
	return changed
}

// unpinIfUnused is for a container whose node has reported its end. Only the node knows that it never started.
func unpinIfUnused(tx *tx, c *structs.Container) {
	if !c.Started() && c.Writes.Exclusive() {
		if pin := pins.get(tx.State, pinKey(c.Application, c.Index)); pin != nil && pin.Container == c.ID {
			pins.remove(tx, pin)
		}
	}
}

func pinOf(c *structs.Container) *structs.Pin {
	return &structs.Pin{Application: c.Application, Index: c.Index, Node: c.Node, Writes: c.Writes, Container: c.ID}
}

// pinWhereLastRun is for a fleet that comes to need pins. Each node gets one index at most, and each index its latest node.
func pinWhereLastRun(tx *tx, fleet *structs.Application, need structs.Need) {
	ran := slices.DeleteFunc(tx.Containers(&wire.ContainerQuery{Application: fleet.Name}), func(c *structs.Container) bool {
		template := tx.TemplateOf(c)
		return c.Ended() && !c.Started() || template == nil || !slices.ContainsFunc(template.Writes(fleet), need.Writes.Exclude)
	})
	if len(ran) > 0 {
		forgetPins(tx, fleet.Name)
	}
	slices.SortStableFunc(ran, func(a, b *structs.Container) int {
		return cmp.Or(
			structs.FalseFirst(!a.Started(), !b.Started()), structs.FalseFirst(a.Ended(), b.Ended()), cmp.Compare(b.EndedAt, a.EndedAt),
			structs.FalseFirst(!a.WasReady, !b.WasReady), cmp.Compare(a.Index, b.Index),
		)
	})
	taken := map[string]bool{}
	for _, c := range ran {
		if pin := pinOf(c); !taken[c.Node] && pins.get(tx.State, pins.key(pin)) == nil && (!c.Ended() || len(taken) < max(fleet.Count, 1)) {
			pin.Writes, taken[c.Node] = need.Writes, true
			pins.put(tx, pin)
		}
	}
}

func forgetPins(tx *tx, fleet string) {
	for _, pin := range tx.Pins(fleet) {
		pins.remove(tx, pin)
	}
}

// checkSharing is for a fleet that is applied or scaled.
func (s *State) checkSharing(app *structs.Application) error {
	spec := s.specOf(app)
	spec.Count = &app.Count
	if err := spec.CheckSharing(); err != nil && s.Format() >= structs.Format2 {
		return structs.Errorf(structs.Invalid, "fleet %q: %v", app.Name, err)
	}
	return nil
}

// checkStillShared refuses a spec that would make a shared mount exclusive by saying nothing, as a file from before format 2 does.
func (s *State) checkStillShared(before *structs.Application, spec *structs.Spec) error {
	current := s.Template(before.Name, before.Revision)
	if current == nil || spec.Kind != structs.Fleet {
		return nil
	}
	for _, m := range spec.Template.Mounts {
		wasShared := func(old structs.Mount) bool { return old.Source == m.Source && old.Shared != nil && *old.Shared }
		if m.SharingUnsaid() && slices.ContainsFunc(current.Mounts, wasShared) {
			return structs.Errorf(structs.Invalid, "fleet %q: mount %q is shared now; add shared = true to keep it so, or shared = false to give %s one writer", spec.Name, m.Target, m.Source)
		}
	}
	return nil
}
