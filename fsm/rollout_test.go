package fsm

import (
	"fmt"
	"reflect"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func init() {
	moves = append(moves, weightedMove{3, (*generator).steering}, weightedMove{5, (*generator).fleetMove}, weightedMove{2, (*generator).nodeDrain})
	invariants = append(invariants, rolloutsCanGoBack, specIndexFollowsSpec, nothingIsPlacedOnADrainedNode)
}

func (g *generator) steering() proposal {
	return propose(Steer, wire.Steering{
		Name: pick(g, someApps...), Revision: pick(g, 0, 0, g.IntN(6)),
		Steer: pick(g, wire.SteerRestart, wire.SteerRollback, wire.SteerPromote, wire.SteerPause, wire.SteerResume),
	})
}

func (g *generator) fleetMove() proposal {
	m := pick(g,
		wire.Move{Finish: true}, wire.Move{Abandon: true}, wire.Move{Abandon: true}, wire.Move{Resize: &wire.Size{Count: 1 + g.IntN(3)}},
		wire.Move{Headway: &structs.RolloutProgress{StalledSince: 1}}, wire.Move{Headway: &structs.RolloutProgress{StalledSince: 1, AwaitsPromotion: true}},
	)
	m.Application = pick(g, someApps...)
	m.Generation = g.generation(m.Application)
	return propose(ApplyRound, wire.Round{Moves: []wire.Move{m}})
}

func (g *generator) nodeDrain() proposal {
	for w := range drainingWorkers.scan(g.state, "") {
		return pick(g, propose(ClearNode, structs.Named{Name: w.Node}), propose(DrainNode, wire.Draining{Node: w.Node, Cancel: true}))
	}
	return propose(DrainNode, wire.Draining{Node: pick(g, someNodes...), Deadline: pick(g, nil, new(structs.Duration(0)))})
}

func (g *generator) addUpdate(fleet *structs.Spec) {
	fleet.Update.Strategy = pick(g, structs.Rolling, structs.Canary, structs.Recreate, structs.InPlace, structs.InPlace)
	fleet.Template.Tags = pick(g, nil, nil, []string{"t"})
	if fleet.Name == "arena" && !fleet.EveryNode && g.oneIn(2) {
		fleet.Buffer = &structs.Buffer{Ready: "2"}
	}
}

func rolloutsCanGoBack(_, s *State) error {
	for _, app := range s.Applications() {
		if r := app.Rollout; r != nil && r.From != 0 && (s.revision(app.Name, r.From) == nil || s.revision(app.Name, r.From).EveryNode != app.EveryNode) {
			return fmt.Errorf("%s cannot go back to revision %d", app.Name, r.From)
		}
	}
	return nil
}

func specIndexFollowsSpec(before, s *State) error {
	for _, app := range s.Applications() {
		was, is := before.Definition(&structs.Named{Name: app.Name}), s.Definition(&structs.Named{Name: app.Name})
		if was != nil && is != nil && s.Epoch() == before.Epoch() && reflect.DeepEqual(was.Spec, is.Spec) != (was.SpecIndex == is.SpecIndex) {
			return fmt.Errorf("%s went from %+v to %+v", app.Name, was, is)
		}
	}
	return nil
}

func nothingIsPlacedOnADrainedNode(before, s *State) error {
	for c := range containers.scan(s, "") {
		if before.Container(c.ID) == nil && c.Revision != 0 && s.Epoch() == before.Epoch() && before.IsDraining(c.Node) {
			return fmt.Errorf("%s was placed on %s", c.ID, c.Node)
		}
	}
	return nil
}
