package fsm

import (
	"strings"
	"testing"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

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
