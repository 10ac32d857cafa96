package fsm

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func init() {
	moves = append(moves, weightedMove{5, (*generator).nodeSync}, weightedMove{1, (*generator).restoreStep}, weightedMove{6, (*generator).rightsChange})
}

// nodeSync also aims at the entries of containers and of the leader, which the invariants protect.
func (g *generator) nodeSync() proposal {
	c := g.container()
	in := wire.NodeSync{Node: structs.Node{Node: cmp.Or(pick(g, c.Node, ""), pick(g, someNodes...)), Meta: pick(g, nil, map[string]string{"rack": "1"})}}
	if member := g.state.Member(in.Node.Node); member != nil && !g.oneIn(10) {
		in.Node.ID = member.ID
	}
	serviceID := func() string { return pick(g, "s1", "s2", structs.ServerService, c.ID) }
	checkID := func() string { return pick(g, "c1", "c2", structs.SerfCheckID, "container:"+c.ID+":up") }
	for range g.IntN(3) {
		in.Services = append(in.Services, &structs.NodeService{
			ID: serviceID(), Service: pick(g, someServices...), Tags: pick(g, nil, []string{"t"}), EnableTagOverride: g.oneIn(2),
		})
		in.Checks = append(in.Checks, &structs.HealthCheck{CheckID: checkID(), ServiceID: pick(g, "", serviceID()), Status: pick(g, structs.Passing, structs.Critical)})
	}
	if g.oneIn(2) {
		in.DropServices, in.DropChecks = []string{serviceID()}, []string{checkID()}
	}
	return propose(SyncNode, in)
}

// restoreStep uploads the state as it is, and at a later turn goes back to it.
func (g *generator) restoreStep() proposal {
	if pieces.first(g.state, "") != nil && !g.oneIn(4) {
		return propose(Restore, wire.Restoring{Upload: pick(g, "u", "u", "u", "other"), Revive: g.oneIn(4)})
	}
	var backup bytes.Buffer
	if err := g.state.WriteBackup(&backup); err != nil {
		panic(err)
	}
	if g.oneIn(5) {
		backup.Truncate(backup.Len() / 2)
	}
	return propose(Upload, wire.BackupPiece{Upload: "u", Data: backup.Bytes()})
}

func (g *generator) someID() string {
	return fmt.Sprintf("00000000-0000-0000-0000-00000000000%d", 1+g.IntN(5))
}

func (g *generator) links() []structs.Link {
	return pick(g, nil, nil, []structs.Link{{ID: g.someID()}}, []structs.Link{{Name: pick(g, "a", "B")}})
}

func (g *generator) rightsChange() proposal {
	name, create := pick(g, "a", "A", "b"), !g.oneIn(3)
	expect := pick(g, nil, nil, new(uint64(g.IntN(2))))
	switch g.IntN(9) {
	case 0:
		return propose(DeletePolicy, structs.Link{ID: g.someID()})
	case 1:
		return propose(DeleteRole, structs.Link{Name: name})
	case 2:
		return propose(DeleteToken, structs.Named{Name: g.someID()})
	case 3, 4:
		return propose(SavePolicy, wire.Saving[structs.Policy]{Create: create, Expect: expect, Record: structs.Policy{ID: g.someID(), Name: name}})
	case 5, 6:
		role := structs.Role{ID: g.someID(), Name: name, Links: structs.Links{Policies: g.links()}}
		return propose(SaveRole, wire.Saving[structs.Role]{Create: create, Expect: expect, Record: role})
	}
	return propose(SaveToken, wire.Saving[structs.Token]{Create: create, Expect: expect, Record: structs.Token{
		AccessorID: g.someID(), SecretID: fmt.Sprintf("10000000-0000-0000-0000-%012d", g.IntN(8)),
		Roles: g.links(), ExpirationTTL: pick(g, 0, structs.Second),
	}})
}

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
		wire.Move{ReviewWait: true}, wire.Move{Finish: true}, wire.Move{Abandon: true}, wire.Move{Abandon: true}, wire.Move{Resize: &wire.Size{Count: 1 + g.IntN(3)}},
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
	return propose(DrainNode, wire.Draining{Node: pick(g, someNodes...), Deadline: pick(g, nil, new(structs.Duration(0))), JobDeadline: pick(g, nil, new(structs.Duration(0)))})
}

func (g *generator) addUpdate(fleet *structs.Spec) {
	fleet.Update.Strategy = pick(g, structs.Rolling, structs.Canary, structs.Recreate, structs.InPlace, structs.InPlace)
	fleet.Template.Tags = pick(g, nil, nil, []string{"t"})
	if fleet.Name == "arena" && !fleet.EveryNode && g.oneIn(2) {
		fleet.Buffer = pick(g, &structs.Buffer{Ready: "2"}, &structs.Buffer{Ready: "2"}, &structs.Buffer{Ready: "1", Max: 3, Webhook: "http://web.service.consul"})
	} else if fleet.Name == "web" && !fleet.EveryNode && g.oneIn(4) {
		fleet.Autoscale = &structs.Autoscale{Max: 3, CPU: structs.Whole / 2}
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
		if before.Container(c.ID) == nil && c.Revision != 0 && s.Epoch() == before.Epoch() && before.IsDraining(c.Node) && c.VolumeDir == "" {
			return fmt.Errorf("%s was placed on %s", c.ID, c.Node)
		}
	}
	return nil
}
