package fsm

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func init() {
	moves = append(moves, weightedMove{3, (*generator).secretChange}, weightedMove{1, func(g *generator) proposal {
		return propose(RecordAudit, []structs.AuditRecord{{Action: "exec", Class: structs.AuditClass(g.IntN(3))}})
	}})
	invariants = append(invariants, theTrailOnlyGrows)
}

func (g *generator) secretChange() proposal {
	secret := structs.Secret{Name: pick(g, "a", "b"), Version: pick(g, "1", "2", "3"), KeyID: pick(g, "k1", "k2"), Sealed: []byte("x")}
	switch g.IntN(4) {
	case 0:
		return propose(DeleteSecret, wire.SecretDeletion{Name: secret.Name, Force: g.oneIn(2)})
	case 1:
		return propose(ResealSecrets, []structs.Secret{secret})
	}
	return propose(SaveSecret, wire.SecretSaving{Secret: secret, Expect: pick(g, nil, nil, new(""), new("1"))})
}

// addSecrets mostly keeps those that an application has, as addMount does.
func (g *generator) addSecrets(spec *structs.Spec) {
	if app := g.state.Application(spec.Name); app != nil && !g.oneIn(6) {
		spec.Template.EnvSecret = g.state.Template(app.Name, app.Revision).EnvSecret
	} else if g.oneIn(3) {
		spec.Template.EnvSecret = map[string]string{"PASSWORD": "a"}
	}
}

// theTrailOnlyGrows holds since no random log comes near its bounds.
func theTrailOnlyGrows(before, s *State) error {
	if before.Cluster().ID == s.Cluster().ID && auditRecords.size(s) < auditRecords.size(before) {
		return fmt.Errorf("the trail went from %d records to %d", auditRecords.size(before), auditRecords.size(s))
	}
	return nil
}

func TestRepeatingAnActionErasesNoOther(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.do(propose(RecordAudit, []structs.AuditRecord{{User: "ann", Action: "delete"}}))
	flood := slices.Repeat([]structs.AuditRecord{{User: "ann", Action: "scale", Detail: strings.Repeat("x", 300)}}, 5000)
	for range 4 {
		m.do(propose(RecordAudit, flood))
	}
	if first := m.State().Audit(&wire.AuditQuery{}); first[0].Action != "delete" || first[1].Number == 2 {
		t.Errorf("the trail starts with %+v and %+v", first[0], first[1])
	}
}

func TestAFloodOfOneClassSparesTheOthers(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	call := Header{Call: &structs.CallID{Caller: "x"}, Audit: &structs.AuditRecord{User: "ann", Action: "scale"}}
	for range 2 { // a repeat is answered by its receipt
		m.Apply(m.next(m.encode(call, propose(Scale, wire.Scaling{Name: "none"}))))
	}
	flood := slices.Repeat([]structs.AuditRecord{{Action: "flood", Detail: strings.Repeat("x", 1000), Class: structs.AuditCounted}}, 1000)
	for range 5 {
		m.do(propose(RecordAudit, flood))
	}
	s := m.State()
	kept, last := s.Audit(&wire.AuditQuery{User: "ann"}), s.Audit(&wire.AuditQuery{Last: 1})
	if len(kept) != 1 || kept[0].Result != string(structs.NotFound) || last[0].Number != 5001 {
		t.Errorf("the trail has %+v, and ends with %+v", kept, last)
	}
	if bytes := (auditRecords.size(s) - 1) * int(last[0].Weight()); bytes > maxOtherBytes || bytes < maxOtherBytes-1000 {
		t.Errorf("%d bytes of the flood are kept", bytes)
	}
}
