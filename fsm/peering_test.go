package fsm

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func init() {
	moves = append(moves, weightedMove{3, (*generator).peeringChange}, weightedMove{3, (*generator).peerChange})
	invariants = append(invariants, importsFollowTheirPeerings, aKeyIsHereOrSpilled)
}

var somePeers = []string{"eu", "us"}

func (g *generator) peerInfo(name string) structs.PeerInfo {
	return structs.PeerInfo{Datacenter: pick(g, name, name, "dc1"), TrustDomain: name + ".consul", Roots: []string{pick(g, "a", "a", "b")}}
}

func (g *generator) peeringChange() proposal {
	name := pick(g, somePeers...)
	id := fmt.Sprint(g.Uint64())
	if p := g.state.Peering(name); p != nil {
		id = p.ID
	}
	switch g.IntN(8) {
	case 0:
		return propose(DeletePeering, structs.Named{Name: name})
	case 1:
		return propose(AcceptPeer, wire.PeeringAcceptance{ID: id, TokenHash: []byte{1}, PeerKey: []byte{2}, Remote: g.peerInfo(name)})
	case 2, 3:
		state := pick(g, "", structs.PeeringActive, structs.PeeringActive, structs.PeeringFailing, structs.PeeringTerminated)
		return propose(ChangePeering, wire.PeeringChange{ID: id, State: state, Remote: pick(g, nil, new(g.peerInfo(name)))})
	case 4:
		entry := &structs.ExportedServices{Services: []structs.ExportedService{{Name: pick(g, "web", "*"), Peers: []string{name}}}}
		return propose(SaveExports, wire.ExportsSaving{Entry: pick(g, nil, entry, entry)})
	}
	p := structs.Peering{ID: id, Name: name, TokenHash: []byte{1}}
	if name == "eu" {
		p = structs.Peering{ID: id, Name: name, Dials: true, PeerKey: []byte{2}, Remote: g.peerInfo(name)}
	}
	return propose(SavePeering, wire.PeeringSaving{Peering: p, Key: structs.Secret{Version: id}})
}

func (g *generator) peerChange() proposal {
	id, key := "none", pick(g, someKeys...)
	if p := g.state.Peering(pick(g, somePeers...)); p != nil {
		id = p.ID
	}
	if taken := claimKeys.first(g.state, ""); taken != nil && g.oneIn(2) {
		key = taken.Key
	}
	spill := []structs.Spill{{Key: key, PeeringID: id, Attempt: pick(g, "a", "b")}}
	switch g.IntN(8) {
	case 0:
		return propose(AddSpills, spill)
	case 1:
		return propose(RemoveSpills, spill)
	case 2:
		return propose(DeleteQuery, structs.Named{Name: pick(g, "1", "2")})
	case 3:
		q := structs.PreparedQuery{ID: pick(g, "1", "2"), Name: pick(g, "", "q"), Service: structs.QueryService{Service: "web", Failover: structs.QueryFailover{Datacenters: somePeers}}}
		if session := sessions.first(g.state, ""); session != nil && g.oneIn(2) {
			q.Session = session.ID
		}
		return propose(SaveQuery, wire.QuerySaving{Query: q, Replace: g.oneIn(2)})
	}
	e := wire.Export{
		Node: structs.Node{Node: pick(g, "n", "m")}, Status: pick(g, structs.Passing, structs.Critical), Target: pick(g, nil, &wire.Target{Ports: make([]wire.TargetPort, 1)}),
		Service: structs.NodeService{ID: pick(g, "1", "2"), Service: pick(g, "web", "db"), Connect: structs.Connect{Native: g.oneIn(3)}},
	}
	if g.oneIn(4) {
		return propose(ApplyImports, wire.Imports{PeeringID: id, Removed: []wire.InstanceKey{e.Key()}})
	}
	return propose(ApplyImports, wire.Imports{PeeringID: id, Put: []wire.Export{e}})
}

func importsFollowTheirPeerings(before, s *State) error {
	for row := range imports.scan(s, "") {
		if !s.Peering(row.Peer).Stands() {
			return fmt.Errorf("%+v has outlived its peering", row)
		}
	}
	for _, p := range s.PeeringsWithDeleted() {
		if s.Secret(p.KeyName()) == nil {
			return fmt.Errorf("peering %s has no key", p.ID)
		}
	}
	for q := range queries.scan(s, "") {
		if q.Session != "" && s.Session(q.Session) == nil {
			return fmt.Errorf("query %s has outlived its session", q.ID)
		}
	}
	isKept := reflect.DeepEqual(before.PeeringsWithDeleted(), s.PeeringsWithDeleted()) && reflect.DeepEqual(slices.Collect(before.Spills()), slices.Collect(s.Spills()))
	if len(s.Secrets(".peering/")) != peerings.size(s) || before.Epoch() != s.Epoch() && !isKept {
		return fmt.Errorf("the peerings %v became %v, with the keys %v", before.PeeringsWithDeleted(), s.PeeringsWithDeleted(), s.Secrets(".peering/"))
	}
	return nil
}

func aKeyIsHereOrSpilled(_, s *State) error {
	for spill := range s.Spills() {
		if c := s.ContainerByKey(spill.Key); c != nil {
			return fmt.Errorf("%s has the key %s, which has spilled", c.ID, spill.Key)
		}
	}
	return nil
}

func peeringQuestions() []question {
	all := []question{
		{AllPeerings, func(s *State) any { return s.Peerings() }},
		{AllRoots, func(s *State) any { return s.TrustWithPeers().Peers }},
		{AllExports, func(s *State) any { return s.Exports() }},
		{QueryResults, func(s *State) any { return s.ExecuteQuery(&wire.QueryExecution{Name: "q"}) }},
	}
	for _, peer := range somePeers {
		q := &wire.ServiceQuery{Service: "web", Peer: peer, Connect: peer == "us"}
		upstream := structs.ServiceOfPeer(peer, "db")
		all = append(all,
			question{PeerTopic(peer), func(s *State) any { return s.AllInstances(&wire.NodeFilter{Peer: peer}) }},
			question{InstancesTopic(q), func(s *State) any { return s.Instances(q) }},
			question{UpstreamTopic(upstream), func(s *State) any { return s.Targets(&wire.MeshQuery{Service: upstream}) }})
	}
	return all
}

func TestAPeerIsHeldToItsBytes(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.do(propose(SavePeering, wire.PeeringSaving{Peering: structs.Peering{ID: "1", Name: "eu", Dials: true, Remote: structs.PeerInfo{TrustDomain: "eu"}}}))
	e := wire.Export{Service: structs.NodeService{Service: "web", Tags: []string{strings.Repeat("x", 1<<20)}}}
	for n := range structs.MaxImportBytes>>20 + 3 {
		e.Service.ID = fmt.Sprint(n)
		m.do(propose(ApplyImports, wire.Imports{PeeringID: "1", Put: []wire.Export{e}}))
	}
	if _, kept := m.State().ImportedServices("eu"); kept != structs.MaxImportBytes>>20-1 {
		t.Errorf("%d instances of 1 MiB are kept", kept)
	}
}
