package httpapi

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

var _ = declare([]route{
	{"PUT /v1/acl/bootstrap", keyed, aclBootstrap},

	{"GET /v1/acl/policies" + blocking, keyed, listPolicies},
	{"PUT /v1/acl/policy?cas", keyed, savePolicy},
	{"PUT /v1/acl/policy/{id}?cas", keyed, savePolicy},
	{"GET /v1/acl/policy/{id}" + blocking, keyed, getPolicy},
	{"GET /v1/acl/policy/name/{name...}" + blocking, keyed, getPolicy},
	{"DELETE /v1/acl/policy/{id}", keyed, func(c *call) error { return write(c, rpc.DeletePolicy, c.link()) }},

	{"GET /v1/acl/roles?policy" + blocking, keyed, listRoles},
	{"PUT /v1/acl/role?cas", keyed, saveRole},
	{"PUT /v1/acl/role/{id}?cas", keyed, saveRole},
	{"GET /v1/acl/role/{id}" + blocking, keyed, getRole},
	{"GET /v1/acl/role/name/{name...}" + blocking, keyed, getRole},
	{"DELETE /v1/acl/role/{id}", keyed, func(c *call) error { return write(c, rpc.DeleteRole, c.link()) }},

	{"GET /v1/acl/tokens?policy&role&servicename" + blocking, keyed, listTokens},
	{"PUT /v1/acl/token?cas", keyed, saveToken},
	{"PUT /v1/acl/token/{id}?cas", keyed, saveToken},
	{"PUT /v1/acl/token/{id}/clone", keyed, cloneToken},
	{"GET /v1/acl/token/self" + blocking, keyed, func(c *call) error { return readToken(c, rpc.OwnToken, &structs.None{}) }},
	{"GET /v1/acl/token/{id}" + blocking, keyed, func(c *call) error { return readToken(c, rpc.Token, &structs.Named{Name: c.path("id")}) }},
	{"DELETE /v1/acl/token/{id}", keyed, func(c *call) error { return write(c, rpc.DeleteToken, &structs.Named{Name: c.path("id")}) }},
}...)

// keyed leaves the judging to the servers, but keeps anybody from making tokens that would guard nothing.
func keyed(c *call) error {
	if !c.Agent.Keyed() {
		return structs.Errorf(structs.Disabled, "ACL support disabled: this cluster has no key; make one with `muster keygen`, and give -key-file")
	}
	return nil
}

func aclBootstrap(*call) error {
	return structs.Errorf(structs.Denied, "Permission denied: ACL bootstrap no longer allowed; the first token is admin.token, which `muster keygen` wrote")
}

func (c *call) link() *structs.Link { return &structs.Link{ID: c.path("id"), Name: c.path("name")} }

// aclExtras are sent by Consul's clients when they write back what they have read.
type aclExtras struct {
	Hash []byte
	structs.Tenancy
}

// save creates a record, or replaces the one that the path names. id points at the record's own.
func save[T any](c *call, method rpc.Write[wire.Saving[T], *T], record *T, id *string, extras aclExtras) error {
	named := c.path("id")
	if named != "" && *id != "" && *id != named {
		c.refuse("the ID in the path and the one in the body differ; leave the second out")
	}
	*id, c.err = cmp.Or(named, *id), cmp.Or(c.err, extras.Validate())
	saving := &wire.Saving[T]{Record: *record, Create: named == ""}
	if c.has("cas") {
		saving.Expect = new(c.number("cas"))
	}
	return write(c, method, saving)
}

func savePolicy(c *call) error {
	body := decode[struct {
		structs.Policy
		aclExtras
	}](c)
	return save(c, rpc.SavePolicy, &body.Policy, &body.ID, body.aclExtras)
}

func saveRole(c *call) error {
	body := decode[struct {
		structs.Role
		aclExtras
	}](c)
	return save(c, rpc.SaveRole, &body.Role, &body.ID, body.aclExtras)
}

func saveToken(c *call) error {
	body := decode[struct {
		structs.Token
		aclExtras
	}](c)
	return save(c, rpc.SaveToken, &body.Token, &body.AccessorID, body.aclExtras)
}

func cloneToken(c *call) error {
	var description string
	if c.r.ContentLength != 0 {
		body := decode[struct {
			structs.Token
			aclExtras
		}](c)
		if description = body.Description; len(body.Policies)+len(body.Roles)+len(body.ServiceIdentities)+len(body.NodeIdentities) > 0 ||
			body.SecretID != "" || body.User != "" || body.ExpirationTTL != 0 || body.ExpirationTime != 0 {
			c.refuse("a clone takes only a Description; to change more, create a token")
		}
		c.err = cmp.Or(c.err, body.Validate())
	}
	original, _, err := rpc.Token.Call(c.ctx, c.Client, &structs.Named{Name: c.path("id")}, rpc.Options{})
	if err != nil {
		return err
	} else if original == nil || isExpired(original) {
		return structs.ErrNoSuchToken
	}
	clone := *original
	clone.AccessorID, clone.SecretID, clone.Description = "", "", cmp.Or(description, original.Description)
	return write(c, rpc.SaveToken, &wire.Saving[structs.Token]{Record: clone, Create: true})
}

// readOne answers with a record, or says that there is none.
func readOne[Q, T any](c *call, method rpc.Read[Q, *T], q *Q, what string) error {
	pretty := c.has("pretty")
	return readAs(c, method, q, func(record *T) (*reply, error) {
		if record == nil {
			missing := textReply(http.StatusNotFound, "Requested "+what+" does not exist: ACL not found")
			missing.failure = structs.NotFound
			return missing, nil
		}
		return jsonReply(record, pretty)
	})
}

func getPolicy(c *call) error {
	return readOne(c, rpc.Policy, c.link(), "policy")
}

func getRole(c *call) error {
	return readOne(c, rpc.Role, c.link(), "role")
}

func readToken[Q any](c *call, method rpc.Read[Q, *structs.Token], q *Q) error {
	return readOne(c, method, q, "token")
}

func isExpired(token *structs.Token) bool { return token.Expired(structs.TimeOf(time.Now())) }

func listPolicies(c *call) error { return read(c, rpc.Policies, &structs.None{}, orEmpty) }

func listRoles(c *call) error {
	policy := c.query.Get("policy")
	return read(c, rpc.Roles, &structs.None{}, func(roles []*structs.Role) []*structs.Role {
		return orEmpty(slices.DeleteFunc(slices.Clone(roles), func(r *structs.Role) bool { return !linksTo(r.Policies, policy) }))
	})
}

func listTokens(c *call) error {
	policy, role, service := c.query.Get("policy"), c.query.Get("role"), c.query.Get("servicename")
	return read(c, rpc.Tokens, &structs.None{}, func(tokens []*structs.Token) []*structs.Token {
		return orEmpty(slices.DeleteFunc(slices.Clone(tokens), func(t *structs.Token) bool {
			return !linksTo(t.Policies, policy) || !linksTo(t.Roles, role) ||
				service != "" && !slices.ContainsFunc(t.ServiceIdentities, func(i structs.ServiceIdentity) bool { return i.ServiceName == service })
		}))
	})
}

// linksTo is true of any links if id is empty.
func linksTo(links []structs.Link, id string) bool {
	return id == "" || slices.ContainsFunc(links, func(link structs.Link) bool { return link.ID == id })
}
