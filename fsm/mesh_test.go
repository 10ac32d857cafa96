package fsm

import (
	"fmt"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func init() {
	moves = append(moves, weightedMove{3, (*generator).meshChange})
	invariants = append(invariants, intentionsFollowTheirFleets, rootsNeverComeBack)
}

func (g *generator) meshChange() proposal {
	source, destination := pick(g, "web", "arena", "*"), pick(g, "web", "arena", "db", "*")
	switch g.IntN(6) {
	case 0:
		return propose(DeleteIntention, wire.IntentionName{Source: source, Destination: destination})
	case 1:
		root := structs.CARoot{ID: fmt.Sprint(g.Uint64()), CrossSigned: pick(g, "", "x", "x")}
		return propose(ChangeRoot, wire.RootChange{Root: root, Replaces: pick(g, "", g.state.Trust().Active().ID), Key: structs.Secret{Version: root.ID}})
	case 2:
		return propose(DropOutlivedRoots, structs.None{})
	case 3:
		failure := wire.MeshFailure{Source: source, Destination: destination, Inbound: g.oneIn(2), Reason: pick(g, "", "refused")}
		return propose(ReportMesh, wire.MeshReport{Node: pick(g, someNodes...), Failures: []wire.MeshFailure{failure}})
	}
	intention := structs.Intention{ID: fmt.Sprint(g.Uint64()), Source: source, Destination: destination, Action: pick(g, structs.IntentionAllow, structs.IntentionDeny)}
	return propose(SaveIntention, wire.IntentionSaving{Intention: intention, Expect: pick(g, nil, new(uint64))})
}

// addAllow mostly keeps what an application has, as addMount does.
func (g *generator) addAllow(spec *structs.Spec) {
	if spec.Kind != structs.Fleet || len(spec.Template.Ports) == 0 {
		return
	}
	if app := g.state.Application(spec.Name); app != nil && !g.oneIn(6) {
		spec.Template.Ports[0].Allow = g.state.Template(app.Name, app.Revision).MeshPort().Allow
	} else if g.oneIn(3) {
		spec.Template.Ports[0].Allow = pick(g, []string{"web"}, []string{"arena", "web"}, []string{"*"})
	}
}

func intentionsFollowTheirFleets(_, s *State) error {
	for _, i := range intentions.list(s, "") {
		app := s.Application(i.Destination)
		if !i.Declared || app == nil && s.hasMeshPorts(i.Destination) {
			continue
		} else if app == nil {
			return fmt.Errorf("%s has outlived its fleet", i)
		}
		allow := s.Template(app.Name, app.Revision).MeshPort().Allow
		if len(allow) == 0 && !s.hasMeshPorts(app.Name) || len(allow) > 0 && slices.Contains(allow, i.Source) != (i.Action == structs.IntentionAllow) {
			return fmt.Errorf("%s stands, and the fleet allows %q", i, allow)
		}
	}
	// The proxy relies on this.
	for _, app := range s.Applications() {
		if t := s.Template(app.Name, app.Revision); t != nil && t.MeshPort().InMesh() && s.intentionBetween(structs.AnyService, app.Name) == nil {
			return fmt.Errorf("nothing says what fleet %s does with other callers", app.Name)
		}
	}
	return nil
}

func rootsNeverComeBack(before, s *State) error {
	trust := s.Trust()
	for i, root := range trust.Roots {
		if isActive := i == len(trust.Roots)-1; isActive != (root.RetiredAt == 0) || !isActive && roots.get(before, root.ID) == nil {
			return fmt.Errorf("root %d of %d is %+v", i, len(trust.Roots), root)
		} else if key := s.Secret(structs.CAKeyName); isActive && (key == nil || key.Version != root.ID) {
			return fmt.Errorf("the active root is %s, and the key %+v", root.ID, key)
		}
	}
	return nil
}

func meshQuestions() []question {
	all := []question{
		{AllIntentions, func(s *State) any { return s.Intentions(&wire.IntentionQuery{}) }},
		{AllRoots, func(s *State) any { return s.Trust().Roots }},
	}
	for _, name := range []string{"web", "arena", "db"} {
		all = append(all,
			question{IntentionsTopic(name), func(s *State) any { return s.IntentionsTo(name) }},
			question{UpstreamTopic(name), func(s *State) any { return s.Targets(&wire.MeshQuery{Service: name}) }})
	}
	return all
}
