package rpc

import (
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/wire"
)

// The methods about policies, roles and tokens.
var (
	// OwnRights lets an agent judge the requests that it answers itself.
	OwnRights = Read[structs.None, acl.Grant]{declare("ACL.OwnRights", anybody[structs.None]), whole[acl.Grant]}
	OwnToken  = Read[structs.None, *structs.Token]{declare("ACL.OwnToken", hasToken), whole[*structs.Token]}

	SavePolicy   = Write[wire.Saving[structs.Policy], *structs.Policy]{declare("ACL.SavePolicy", managesRights[wire.Saving[structs.Policy]](acl.Write))}
	DeletePolicy = Write[structs.Link, structs.None]{declare("ACL.DeletePolicy", managesRights[structs.Link](acl.Write))}
	Policy       = Read[structs.Link, *structs.Policy]{declare("ACL.Policy", managesRights[structs.Link](acl.Read)), whole[*structs.Policy]}
	Policies     = Read[structs.None, []*structs.Policy]{declare("ACL.Policies", managesRights[structs.None](acl.Read)), whole[[]*structs.Policy]}

	SaveRole   = Write[wire.Saving[structs.Role], *structs.Role]{declare("ACL.SaveRole", managesRights[wire.Saving[structs.Role]](acl.Write))}
	DeleteRole = Write[structs.Link, structs.None]{declare("ACL.DeleteRole", managesRights[structs.Link](acl.Write))}
	Role       = Read[structs.Link, *structs.Role]{declare("ACL.Role", managesRights[structs.Link](acl.Read)), whole[*structs.Role]}
	Roles      = Read[structs.None, []*structs.Role]{declare("ACL.Roles", managesRights[structs.None](acl.Read)), whole[[]*structs.Role]}

	SaveToken   = Write[wire.Saving[structs.Token], *structs.Token]{declare("ACL.SaveToken", managesRights[wire.Saving[structs.Token]](acl.Write))}
	DeleteToken = Write[structs.Named, structs.None]{declare("ACL.DeleteToken", managesRights[structs.Named](acl.Write))}
	Token       = Read[structs.Named, *structs.Token]{declare("ACL.Token", managesRights[structs.Named](acl.Read)), hideSecret}
	Tokens      = Read[structs.None, []*structs.Token]{declare("ACL.Tokens", managesRights[structs.None](acl.Read)), hideSecrets}
)

func managesRights[Q any](level acl.Level) Right[Q] { return needs[Q](acl.ACL, level) }

func hasToken(c *Caller, _ *structs.None) error {
	if c.Accessor == structs.AnonymousID {
		return structs.ErrNoSuchToken
	}
	return nil
}

// hideSecret keeps a caller that may only read tokens from using them.
func hideSecret(c *Caller, token *structs.Token) *structs.Token {
	if token != nil && !c.Allows(acl.ACL, "", acl.Write) {
		token = new(*token)
		token.SecretID = "<hidden>"
	}
	return token
}

func hideSecrets(c *Caller, tokens []*structs.Token) (hidden []*structs.Token) {
	for _, token := range tokens {
		hidden = append(hidden, hideSecret(c, token))
	}
	return hidden
}
