package rpc

import (
	"context"
	"reflect"
	"slices"
	"testing"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
)

// fill gives every string, list and pointer in v a value, so that a request names things.
func fill(v reflect.Value, depth int) {
	switch v.Kind() {
	case reflect.String:
		v.SetString("x")
	case reflect.Pointer:
		if depth < 8 {
			v.Set(reflect.New(v.Type().Elem()))
			fill(v.Elem(), depth+1)
		}
	case reflect.Slice:
		if depth < 8 {
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			fill(v.Index(0), depth+1)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				fill(value, depth+1)
			}
		}
	}
}

func (g guard[Q]) judge(c *Caller) error {
	q := new(Q)
	fill(reflect.ValueOf(q).Elem(), 0)
	return g.right(c, q)
}

// openToAll names each method that answers a caller with no rights, and why that is safe.
var openToAll = map[string]string{
	"ACL.OwnRights":        "it says only that there are none",
	"Keys.Enrol":           "the connection has proved the key file",
	"Catalog.Nodes":        "it has an ACL filter",
	"Catalog.NodeServices": "it has an ACL filter",
	"Catalog.Services":     "it has an ACL filter",
	"Catalog.Addresses":    "it has an ACL filter",
	"Catalog.AllInstances": "it has an ACL filter",
	"Catalog.Checks":       "it has an ACL filter",
	"Peering.Datacenters":  "it has an ACL filter",
	"Query.List":           "it has an ACL filter",
	"Query.Execute":        "it has an ACL filter",
	"Session.Info":         "it has an ACL filter",
	"Session.List":         "it has an ACL filter",
	"Catalog.Instances":    "it has an ACL filter",
	"Summary.Refusals":     "it says only what trying would",
	"Summary.Overview":     "it counts only what the caller may see",
	"Summary.Nodes":        "it lists only what the caller may see",
	"Summary.Services":     "it lists only what the caller may see",
	"Summary.Instances":    "it lists only what the caller may see",
}

type noPolicies struct{}

func (noPolicies) RightsOf([]string) (*acl.Rights, error) { return acl.Grant{}.Compile(), nil }
func (noPolicies) Reserves(string) bool                   { return false }

func TestEveryMethodRefusesACallerWithNoRights(t *testing.T) {
	// The caller's agent is an enrolled node, but not the one that the requests name.
	nobody := &Caller{
		Rights: acl.Grant{Accessor: structs.AnonymousID}.Compile(), Origin: Origin{Node: "other"}, Stranger: true, Records: fsm.New().State(),
		Policies: noPolicies{},
	}
	everybody := &Caller{
		Rights: acl.Unlimited(structs.AdminID, "x"), Origin: Origin{Node: "x", Server: true}, Records: nobody.Records, Policies: noPolicies{},
	}
	for _, m := range declared {
		judge := m.(interface{ judge(*Caller) error }).judge
		if refused := structs.CodeOf(judge(nobody)) == structs.Denied; refused == (openToAll[m.Name()] != "") {
			t.Errorf("%s: refused is %t, and openToAll says %q", m.Name(), refused, openToAll[m.Name()])
		}
		if err := judge(everybody); err != nil {
			t.Errorf("%s refuses a caller with every right: %v", m.Name(), err)
		}
	}
}

func TestNoTokenGivesTheRightsOfAnAgent(t *testing.T) {
	admin := &Caller{Rights: acl.Unlimited(structs.AdminID, "x"), Origin: Origin{Node: "other"}, Records: fsm.New().State()}
	for _, judge := range []func(*Caller) error{Report.judge, Assignments.judge, Answer.judge, Depart.judge, AppliedIndex.judge} {
		if err := judge(admin); structs.CodeOf(err) != structs.Denied {
			t.Errorf("got %v, want a refusal", err)
		}
	}
}

type refuseAll struct{ allowAll }

func (refuseAll) Identify(context.Context, Credential, Freshness) (*Caller, error) {
	return nil, structs.ErrNoSuchToken
}

func TestEveryKindOfMethodAuthenticatesBeforeItsHandler(t *testing.T) {
	address, _ := serve(t, func(s *Server) {
		s.SetAuthenticator(refuseAll{})
		Nodes.Bind(s, nil)
		Stop.Bind(s, nil)
		AppliedIndex.Bind(s, nil)
		ServerStatus.Bind(s, nil)
		Assignments.Bind(s, nil)
	})
	client := NewClient(func() []string { return []string{address} })
	defer client.Close()
	ctx := t.Context()
	_, _, read := Nodes.Call(ctx, client, nil, Options{})
	_, write := Stop.Call(ctx, client, nil)
	_, leaderCall := AppliedIndex.Call(ctx, client, nil)
	_, serverCall := ServerStatus.Call(ctx, client, nil)
	errs := []error{read, write, leaderCall, serverCall, Assignments.Follow(ctx, client, nil, nil)}
	if slices.ContainsFunc(errs, func(err error) bool { return structs.CodeOf(err) != structs.Denied }) {
		t.Errorf("got %v, want only refusals", errs)
	}
}
