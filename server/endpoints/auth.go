package endpoints

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// authenticator tells package rpc who each caller is.
type authenticator struct {
	*Server

	mu sync.Mutex
	// compiled holds only tokens that exist and the policies of templates, and only for one version of the rights.
	compiled   map[rpc.Credential]rpc.Caller
	compiledAt [2]uint64
}

// Identify implements rpc.Authenticator.
func (a *authenticator) Identify(ctx context.Context, credential rpc.Credential, freshness rpc.Freshness) (*rpc.Caller, error) {
	if freshness == rpc.Leading && a.leader() == nil {
		return nil, a.NotLeading()
	}
	state, origin := a.FSM.State(), rpc.OriginOf(ctx)
	var caller rpc.Caller
	switch {
	case a.cfg.IsAdminToken == nil && !isSigned(credential.Token):
		caller = *rpc.OpenCaller(credential)
	case credential.Token != "" && !isSigned(credential.Token) && a.cfg.IsAdminToken(credential.Token):
		caller.Rights = acl.Unlimited(structs.AdminID, structs.AdminUser)
	default:
		// Only an enrolled agent is believed about where its caller is.
		credential.Loopback = credential.Loopback && origin != rpc.Origin{}
		var err error
		if caller, err = a.holder(state, credential, freshness); err != nil {
			return nil, err
		}
	}
	caller.Origin, caller.Records, caller.Policies = origin, state, policyReader{a, state}
	return &caller, nil
}

func (a *authenticator) holder(state *fsm.State, credential rpc.Credential, freshness rpc.Freshness) (rpc.Caller, error) {
	if !a.CaughtUp() {
		if freshness != rpc.AnyState || credential.Token != "" {
			return rpc.Caller{}, a.Redirect()
		}
		return rpc.Caller{Rights: acl.Grant{Accessor: structs.AnonymousID}.Compile(), Stranger: !credential.Loopback}, nil
	}
	caller, err := a.lookUp(state, credential)
	switch {
	case errors.Is(err, structs.ErrNoSuchToken) && a.Follows():
		return caller, a.Redirect() // it may be newer than this server's state
	case err == nil && caller.Expired(structs.Now()):
		return caller, structs.ErrNoSuchToken
	}
	return caller, err
}

func (a *authenticator) lookUp(state *fsm.State, credential rpc.Credential) (rpc.Caller, error) {
	if strings.HasPrefix(credential.Token, structs.AttemptPrefix) {
		return master(state, credential.Token)
	} else if strings.HasPrefix(credential.Token, structs.ContainerTokenPrefix) {
		return a.container(state, credential.Token)
	}
	key := rpc.Credential{Token: credential.Token}
	if key.Token == "" || key.Token == structs.AnonymousSecret {
		key = rpc.Credential{Token: structs.AnonymousSecret, Loopback: credential.Loopback}
	}
	return a.cached(state, key, func() (rpc.Caller, error) {
		token := state.TokenBySecret(key.Token)
		if token == nil {
			return rpc.Caller{}, structs.ErrNoSuchToken
		}
		grant, err := a.grantOf(state, token)
		if key.Loopback {
			grant.Rules = append(grant.Rules, acl.CatalogReader...)
		}
		return rpc.Caller{Rights: grant.Compile(), Version: versionOf(grant), Stranger: token.AccessorID == structs.AnonymousID && !key.Loopback}, err
	})
}

// maxCompiled bounds the cache, since a plan may name any set of policies.
const maxCompiled = 100_000

// cached keeps what compile returns, unless it fails. The key of a token has no User, and that of anything else has.
func (a *authenticator) cached(state *fsm.State, key rpc.Credential, compile func() (rpc.Caller, error)) (rpc.Caller, error) {
	version := [2]uint64{state.Epoch(), state.IndexOf(fsm.AllRights)}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.compiledAt != version || len(a.compiled) >= maxCompiled {
		a.compiled, a.compiledAt = map[rpc.Credential]rpc.Caller{}, version
	}
	if caller, ok := a.compiled[key]; ok {
		return caller, nil
	}
	caller, err := compile()
	if err != nil {
		return rpc.Caller{}, err
	}
	a.compiled[key] = caller
	return caller, nil
}

func (a *authenticator) grantOf(state *fsm.State, token *structs.Token) (acl.Grant, error) {
	if token.Delegation != nil {
		return a.delegated(state, token)
	}
	rules, err := rulesOf(state, token, a.cfg.Datacenter)
	return acl.Grant{Accessor: token.AccessorID, User: token.Owner(), Rules: rules, Expires: token.ExpirationTime}, err
}

// versionOf is the same on every server, and never 0.
func versionOf(grant acl.Grant) uint64 {
	hash := fnv.New64a()
	fmt.Fprintf(hash, "%#v", grant)
	return hash.Sum64() | 1
}

// rulesOf gathers the rules that a token has in a datacenter.
func rulesOf(state *fsm.State, token *structs.Token, datacenter string) (rules []acl.Rule, _ error) {
	sources := []structs.Links{token.Links}
	for _, link := range token.Roles {
		sources = append(sources, state.Role(&link).Links)
	}
	for _, links := range sources {
		rules = append(rules, acl.Implied(links, datacenter)...)
		for _, link := range links.Policies {
			policy := state.Policy(&link)
			if !acl.CountsIn(datacenter, policy.Datacenters...) {
				continue
			}
			parsed, err := acl.Parse(policy.Rules)
			if err != nil {
				return nil, structs.Errorf(structs.Denied, "Permission denied: this server cannot read policy %q: %v", policy.Name, err)
			}
			rules = append(rules, parsed...)
		}
	}
	return rules, nil
}

// RightsChanged implements rpc.Authenticator.
func (a *authenticator) RightsChanged() (changed <-chan struct{}, done func()) {
	return a.FSM.Watch(fsm.AnyRights)
}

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
func (a *authenticator) delegated(state *fsm.State, token *structs.Token) (acl.Grant, error) {
	grant, rules := acl.Grant{Accessor: token.AccessorID, User: token.User, Expires: token.ExpirationTime}, acl.Everything(acl.Write)
	if a.cfg.IsAdminToken == nil {
		grant.Rules = rules
		return grant, nil
	}
	if token.Delegation.For != structs.AdminID {
		maker := state.Token(&structs.Named{Name: token.Delegation.For})
		if maker == nil {
			return grant, structs.ErrNoSuchToken
		}
		var err error
		if rules, err = rulesOf(state, maker, a.cfg.Datacenter); err != nil {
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

func (s *Server) bindRights() {
	// Its index never moves: Meta.Rights says when the answer has changed.
	rpc.OwnRights.Bind(s.handlers, func(_ context.Context, req *rpc.Request[structs.None]) (acl.Grant, rpc.Meta, error) {
		if req.Options.Have != 0 {
			return acl.Grant{}, rpc.Meta{Index: 1, Unchanged: true}, nil
		}
		return req.Caller.Grant, rpc.Meta{Index: 1}, nil
	})
	rpc.Refusals.Bind(s.handlers, func(_ context.Context, req *rpc.Request[view.RefusalQuery]) (view.Refusals, rpc.Meta, error) {
		return req.Caller.Refusals(req.Body), rpc.Meta{}, nil
	})
	rpc.OwnToken.Bind(s.handlers, s.ownToken)

	servePreparedWrite(s, rpc.SavePolicy, fsm.SavePolicy, func(_ context.Context, _ *rpc.Caller, in *wire.Saving[structs.Policy]) error {
		if in.Create {
			in.Record.ID = uuid.NewString()
		}
		return checkRules(s.FSM.State(), in.Record.Rules)
	})
	serveWrite(s, rpc.DeletePolicy, fsm.DeletePolicy)
	serveRead(s, rpc.Policy, (*fsm.State).Policy, always[structs.Link](fsm.AllRights))
	serveRead(s, rpc.Policies, whole((*fsm.State).Policies), always[structs.None](fsm.AllRights))

	servePreparedWrite(s, rpc.SaveRole, fsm.SaveRole, func(_ context.Context, _ *rpc.Caller, in *wire.Saving[structs.Role]) error {
		if in.Create {
			in.Record.ID = uuid.NewString()
		}
		return nil
	})
	serveWrite(s, rpc.DeleteRole, fsm.DeleteRole)
	serveRead(s, rpc.Role, (*fsm.State).Role, always[structs.Link](fsm.AllRights))
	serveRead(s, rpc.Roles, whole((*fsm.State).Roles), always[structs.None](fsm.AllRights))

	servePreparedWrite(s, rpc.SaveToken, fsm.SaveToken, func(_ context.Context, _ *rpc.Caller, in *wire.Saving[structs.Token]) error {
		if token := &in.Record; in.Create {
			token.AccessorID, token.SecretID = cmp.Or(token.AccessorID, uuid.NewString()), cmp.Or(token.SecretID, uuid.NewString())
		}
		return nil
	})
	serveWrite(s, rpc.DeleteToken, fsm.DeleteToken)
	serveRead(s, rpc.Token, (*fsm.State).Token, always[structs.Named](fsm.AllRights))
	serveRead(s, rpc.Tokens, whole((*fsm.State).Tokens), always[structs.None](fsm.AllRights))
}

func (s *Server) ownToken(ctx context.Context, req *rpc.Request[structs.None]) (*structs.Token, rpc.Meta, error) {
	return reader(s, func(state *fsm.State, _ *structs.None) *structs.Token {
		if req.Caller.Accessor != structs.AdminID {
			return cmp.Or(state.TokenBySecret(req.Credential.Token), containerToken(state, req.Credential.Token))
		}
		management := state.Policy(&structs.Link{ID: structs.ManagementPolicyID})
		return &structs.Token{
			AccessorID: structs.AdminID, SecretID: req.Credential.Token, User: structs.AdminUser, CreateTime: state.Cluster().CreatedAt,
			Description: "The administrator's token, which comes with the keys",
			Links:       structs.Links{Policies: []structs.Link{{ID: management.ID, Name: management.Name}}},
		}
	}, always[structs.None](fsm.AllRights))(ctx, req)
}
