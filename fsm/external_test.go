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
	moves = append(moves, weightedMove{4, (*generator).clientStep}, weightedMove{14, (*generator).masterStep}, weightedMove{2, (*generator).delegationStep})
	invariants = append(invariants, grantsAreSound, delegationsStayWithinTheirMax)
}

// outside returns an unfinished external application, or nil.
func (g *generator) outside() *structs.Application {
	apps := slices.DeleteFunc(g.state.Applications(), func(app *structs.Application) bool { return app.External == nil || !app.Unfinished() })
	if len(apps) == 0 {
		return nil
	}
	return pick(g, apps...)
}

func (g *generator) clientStep() proposal {
	id := g.state.lastApplicationID()
	switch app := g.outside(); {
	case len(g.state.SigningKey()) == 0 || g.oneIn(20):
		return propose(SetSigningKey, structs.SigningKey(fmt.Sprint("key", g.serial)))
	case app != nil && g.oneIn(5):
		return pick(g, propose(KillExternal, wire.Killing{ID: app.External.ID}),
			propose(Stop, wire.Stopping{Name: app.Name, Delete: g.oneIn(2), Force: g.oneIn(2)}))
	case app != nil:
		return g.masterStep()
	case id.Number == 0 || !slices.Contains(g.state.issuer().Unused, id.Number) && !g.oneIn(10):
		return propose(NewApplication, structs.None{})
	}
	return propose(SubmitExternal, wire.ExternalSpec{
		ExternalSettings: structs.ExternalSettings{ID: id, Unmanaged: g.oneIn(3), FailureWindow: pick(g, 0, structs.Minute)},
		Queue:            pick(g, g.state.Queues()...).Name, Master: someLaunch(),
	})
}

func someLaunch() structs.Launch {
	return structs.Launch{Template: structs.Template{Command: []string{"work"}, Resources: structs.Resources{CPU: 50, Memory: structs.MiB}}, Credentials: []byte{0xff}}
}

func (g *generator) masterStep() proposal {
	app := g.outside()
	if app == nil {
		return g.clientStep()
	}
	attempt := app.AttemptID()
	if g.oneIn(15) {
		attempt.Number--
	}
	id := structs.ContainerID{Attempt: attempt, Number: app.External.Granted - g.Int64N(2)}
	some := func() []structs.ContainerID { return pick(g, nil, []structs.ContainerID{id}) }
	switch n := g.IntN(20); {
	case n < 7:
		return propose(ApplyRound, wire.Round{Placements: []wire.Placement{{
			Container: fmt.Sprint("o", g.serial), Application: app.Name, Generation: g.generation(app.Name), Node: pick(g, someNodes...),
			Master: app.External.NeedsMaster() != g.oneIn(10), Size: structs.Resources{CPU: 60, Memory: structs.MiB},
		}}})
	case n < 12:
		return propose(StartContainer, wire.Starting{Container: id, Launch: someLaunch()})
	case n < 14:
		return propose(RegisterMaster, wire.Registering{Attempt: attempt})
	case n < 17:
		return propose(Exchange, wire.Exchange{Attempt: attempt, Release: some(), Known: some(), KnownEnded: some(), Progress: g.Float32()})
	case n < 18:
		return propose(StopContainer, id)
	case n < 19:
		return propose(FinishMaster, wire.Finishing{Attempt: attempt, Verdict: pick(g, structs.VerdictSucceeded, structs.VerdictFailed)})
	}
	return propose(ApplyRound, wire.Round{Lapses: []structs.Lapse{{Attempt: attempt, Why: "test", AtFault: g.oneIn(2)}}})
}

func (g *generator) delegationStep() proposal {
	by, accessor := wire.Actor{User: pick(g, "ann", "bob")}, pick(g, "d1", "d2")
	named := wire.Delegated{Secret: g.state.SigningKey().Secret(structs.DelegationPrefix + accessor), By: by}
	return pick(g,
		propose(Delegate, wire.Delegating{Renewer: "bob", By: by, Accessor: accessor, Term: structs.Hour, Life: 61 * structs.Minute}),
		propose(RenewDelegation, named), propose(CancelDelegation, named))
}

func grantsAreSound(before, s *State) error {
	for l := range launches.scan(s, "") {
		c, was := s.Container(l.Container), launches.get(before, l.Container)
		if c == nil || c.Ended() || c.Grant == nil || !c.Grant.Launched || was != nil && was.ModifyIndex != l.ModifyIndex {
			return fmt.Errorf("the launch of %s was repeated, or has outlived its container", l.Container)
		}
	}
	for c := range containers.scan(s, "") {
		if c.Grant == nil {
			continue
		}
		if numbered, _ := s.Granted(c.Grant.ID); numbered != c {
			return fmt.Errorf("%s does not name %s alone", c.Grant.ID, c.ID)
		}
		if managed := !s.Application(c.Application).External.Unmanaged; c.Master != (managed && c.Grant.ID.Number == 1) {
			return fmt.Errorf("%s is the master's container: %t", c.Grant.ID, c.Master)
		}
		if !c.Ended() && (s.TemplateOf(c) != nil) != c.Grant.Launched {
			return fmt.Errorf("%s is launched: %t, and its template says otherwise", c.Grant.ID, c.Grant.Launched)
		}
	}
	return nil
}

func delegationsStayWithinTheirMax(_, s *State) error {
	for token := range tokens.scan(s, "") {
		if token.Delegation != nil && token.ExpirationTime > token.Delegation.MaxTime {
			return fmt.Errorf("token %s outlives its maximum", token.AccessorID)
		}
	}
	return nil
}

func TestApplicationIDServesOnce(t *testing.T) {
	m := newMachine(t)
	m.do(propose(SetSigningKey, structs.SigningKey("key")), propose(NewApplication, structs.None{}))
	id := m.State().lastApplicationID()
	submit := func(user string) string {
		return m.do(propose(SubmitExternal, wire.ExternalSpec{ExternalSettings: structs.ExternalSettings{ID: id, Unmanaged: true}, User: user}))
	}
	submit("bob")
	secret := m.State().ApplicationReport(&id).Secret
	m.do(propose(Stop, wire.Stopping{Name: id.Name(), Delete: true}))

	result := submit("ann")
	if report := m.State().ApplicationReport(&id); report != nil {
		t.Fatalf("the ID now names an application of %s; the earlier owner has its secret: %t", report.User, report.Secret == secret)
	}
	if !strings.Contains(result, "get a new ID") {
		t.Errorf("the second submission got %s", result)
	}
}
