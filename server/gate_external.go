package server

import (
	"cmp"
	"strings"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
)

// isSigned reports whether a token claims to be one that even an open cluster checks.
func isSigned(token string) bool {
	return strings.HasPrefix(token, structs.AttemptPrefix) || strings.HasPrefix(token, structs.DelegationPrefix)
}

// master identifies the holder of an attempt's secret, who has no rights but a master's.
func master(state *fsm.State, secret string) (rpc.Caller, error) {
	attempt, ok := state.SigningKey().Subject(secret)
	if !ok {
		return rpc.Caller{}, structs.ErrNoSuchToken
	}
	grant := acl.Grant{Accessor: attempt, User: attempt}
	return rpc.Caller{Rights: grant.Compile(), Version: versionOf(grant), Stranger: true}, nil
}

// delegated gives a delegation token the rights to work that its maker has now.
func (g *authenticator) delegated(state *fsm.State, token *structs.Token) (acl.Grant, error) {
	grant, rules := acl.Grant{Accessor: token.AccessorID, User: token.User, Expires: token.ExpirationTime}, acl.Everything(acl.Write)
	if g.cfg.IsAdminToken == nil {
		grant.Rules = rules
		return grant, nil
	}
	if token.Delegation.For != structs.AdminID {
		maker := state.Token(&structs.Named{Name: token.Delegation.For})
		if maker == nil {
			return grant, structs.ErrNoSuchToken
		}
		var err error
		if rules, err = rulesOf(state, maker, g.cfg.Datacenter); err != nil {
			return grant, err
		}
		grant.Expires = min(grant.Expires, cmp.Or(maker.ExpirationTime, grant.Expires))
	}
	for _, rule := range rules {
		if rule.Resource == acl.Node && rule.Level == acl.Write {
			rule.Level = acl.Read
		}
		if rule.Resource == acl.Node || rule.Resource == acl.Queue {
			grant.Rules = append(grant.Rules, rule)
		}
	}
	return grant, nil
}
