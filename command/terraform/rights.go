package terraform

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
)

func policyKind() *kind {
	return &kind{
		name: "acl_policy", about: "A named set of [rules](rights.md).",
		identify: identifyPolicy, normalize: normalizePolicy, read: readPolicy, write: writePolicy,
		remove: func(ctx context.Context, client *api.Client, state object) error {
			return client.DeletePolicy(ctx, state.text("id"))
		},
		fields: fields{
			{name: "name", of: cty.String, required: true},
			{name: "description", of: cty.String},
			{name: "rules", of: cty.String},
			{name: "datacenters", of: textSet, about: "The only ones in which the rules count. By default all"},
			{name: "id", of: cty.String, role: output, about: "The policy's ID. It is imported by that, or by its name"},
		},
	}
}

func identifyPolicy(id string) (object, error) {
	if structs.IsUUID(id) {
		return identifyBy("id")(id)
	}
	return identifyBy("name")(id)
}

func policyOf(o object) *api.Policy {
	return &api.Policy{ID: o.text("id"), Name: o.text("name"), Description: o.text("description"), Rules: o.text("rules"), Datacenters: o.texts("datacenters")}
}

func storedPolicy(p *api.Policy) *stored {
	return storedAt(p.ModifyIndex, object{
		"id": cty.StringVal(p.ID), "name": cty.StringVal(p.Name), "description": cty.StringVal(p.Description),
		"rules": cty.StringVal(p.Rules), "datacenters": setOf(p.Datacenters),
	}.withoutEmpty())
}

func normalizePolicy(o object) (object, error) {
	p := policyOf(o)
	check := func(attribute string, alone structs.Policy) error {
		if attribute != "name" || !o["name"].IsKnown() {
			alone.Name = "policy"
		}
		return at(attribute, alone.Normalize())
	}
	_, badRules := acl.Parse(p.Rules)
	return storedPolicy(p).values, errors.Join(
		check("name", structs.Policy{Name: p.Name}), check("description", structs.Policy{Description: p.Description}),
		cmp.Or(check("rules", structs.Policy{Rules: p.Rules}), at("rules", badRules)),
	)
}

func readPolicy(ctx context.Context, client *api.Client, state object) (*stored, error) {
	p, err := client.Policy(ctx, api.Link{ID: state.text("id"), Name: state.text("name")})
	if err != nil {
		return nil, ignoreMissing(err)
	}
	return storedPolicy(p), nil
}

func writePolicy(ctx context.Context, client *api.Client, plan object, at revision) (_ *stored, err error) {
	p := policyOf(plan)
	if p.ID == "" {
		p, err = client.CreatePolicy(ctx, p)
	} else if p, err = client.UpdatePolicyAt(ctx, p, at[""]); api.CodeOf(err) == api.Conflict {
		// The conflict may also be over a new name.
		if now, unread := readPolicy(ctx, client, plan); unread == nil {
			err = cmp.Or(checkRevision("policy "+plan.text("name"), at[""], cmp.Or(now, &stored{}).revision[""]), err)
		}
	}
	if err != nil {
		return nil, err
	}
	return storedPolicy(p), nil
}

func tokenKind() *kind {
	return &kind{
		name: "acl_token", about: "A secret that carries [rights](rights.md). Once it has expired, the next apply makes another.",
		identify: identifyToken, normalize: normalizeToken, read: readToken, write: writeToken,
		remove: func(ctx context.Context, client *api.Client, state object) error {
			return client.DeleteToken(ctx, state.text("id"))
		},
		fields: fields{
			{name: "description", of: cty.String},
			{name: "user", of: cty.String, fixed: true, about: "Who owns what the token submits"},
			{name: "policies", of: textSet, about: "The names of policies"},
			{name: "roles", of: textSet, about: "The names of roles"},
			{name: "service_identity", inner: serviceIdentityFields(), repeated: true, about: "May register one service, and read the catalog"},
			{name: "node_identity", inner: nodeIdentityFields(), repeated: true, about: "May register one node, and read the services"},
			{name: "expires_after", of: cty.String, role: option, fixed: true, about: "How long it lasts, such as `\"720h\"`. By default for ever"},
			idField("The accessor"),
			{name: "secret_id", of: cty.String, role: output, sensitive: true, about: "What its holder sends"},
			{name: "expires_at", of: cty.String, role: output, about: "When it expires, in RFC 3339"},
		},
	}
}

func serviceIdentityFields() fields {
	return fields{{name: "name", of: cty.String, required: true}, {name: "datacenters", of: textSet}}
}

func nodeIdentityFields() fields {
	return fields{{name: "name", of: cty.String, required: true}, {name: "datacenter", of: cty.String}}
}

func identifyToken(id string) (object, error) {
	if !structs.IsUUID(id) {
		return nil, errors.New("a token is imported by its accessor, which `muster acl token list` shows")
	}
	return identifyBy("id")(id)
}

func tokenOf(o object) *api.Token {
	link := func(name string) api.Link { return api.Link{Name: name} }
	t := &api.Token{AccessorID: o.text("id"), Description: o.text("description"), User: o.text("user"), Roles: structs.Each(o.texts("roles"), link)}
	t.Policies = structs.Each(o.texts("policies"), link)
	t.ServiceIdentities = structs.Each(o.blocks("service_identity"), func(block object) api.ServiceIdentity {
		return api.ServiceIdentity{ServiceName: block.text("name"), Datacenters: block.texts("datacenters")}
	})
	t.NodeIdentities = structs.Each(o.blocks("node_identity"), func(block object) api.NodeIdentity {
		return api.NodeIdentity{NodeName: block.text("name"), Datacenter: block.text("datacenter")}
	})
	return t
}

func storedToken(t *api.Token) *stored {
	name := func(link api.Link) string { return link.Name }
	o := object{
		"id": cty.StringVal(t.AccessorID), "secret_id": cty.StringVal(t.SecretID), "description": cty.StringVal(t.Description),
		"user": cty.StringVal(t.User), "policies": setOf(structs.Each(t.Policies, name)), "roles": setOf(structs.Each(t.Roles, name)),
		"service_identity": records(serviceIdentityFields(), t.ServiceIdentities, func(i api.ServiceIdentity) object {
			return object{"name": cty.StringVal(i.ServiceName), "datacenters": setOf(i.Datacenters)}.withoutEmpty()
		}),
		"node_identity": records(nodeIdentityFields(), t.NodeIdentities, func(i api.NodeIdentity) object {
			return object{"name": cty.StringVal(i.NodeName), "datacenter": cty.StringVal(i.Datacenter)}.withoutEmpty()
		}),
	}
	if !t.ExpirationTime.IsZero() {
		o["expires_at"] = cty.StringVal(t.ExpirationTime.UTC().Format(time.RFC3339))
	}
	return storedAt(t.ModifyIndex, o.withoutEmpty())
}

func lifetimeOf(o object) (structs.Duration, error) {
	if !isGiven(o["expires_after"]) {
		return 0, nil
	}
	ttl, err := structs.ParseDuration(o.text("expires_after"))
	if err == nil && ttl == 0 {
		err = errors.New("it would never work; give more than that, or leave the setting out")
	}
	return ttl, at("expires_after", cmp.Or(err, (&structs.Token{ExpirationTTL: ttl}).Normalize()))
}

func normalizeToken(o object) (object, error) {
	t := tokenOf(o)
	_, err := lifetimeOf(o)
	return storedToken(t).values, errors.Join(err, checkName(o, "user", "user"), at("description", (&structs.Token{Description: t.Description}).Normalize()))
}

func readToken(ctx context.Context, client *api.Client, state object) (*stored, error) {
	if state.text("id") == "" { // it is being created
		return nil, nil
	}
	t, err := client.Token(ctx, state.text("id"))
	if err != nil || !t.ExpirationTime.IsZero() && t.ExpirationTime.Before(time.Now()) {
		return nil, ignoreMissing(err)
	}
	if !structs.IsUUID(t.SecretID) { // it is hidden from a token that may only plan
		t.SecretID = state.text("secret_id")
	}
	return storedToken(t), nil
}

func writeToken(ctx context.Context, client *api.Client, plan object, at revision) (*stored, error) {
	ttl, err := lifetimeOf(plan)
	if err != nil {
		return nil, err
	}
	t := tokenOf(plan)
	if t.AccessorID == "" {
		t.ExpirationTTL = api.Duration(ttl)
		t, err = client.CreateToken(ctx, t)
	} else if t, err = client.UpdateTokenAt(ctx, t, at[""]); api.CodeOf(err) == api.Conflict {
		err = changedSincePlan("token " + plan.text("id"))
	}
	if err != nil {
		return nil, err
	}
	return storedToken(t), nil
}
