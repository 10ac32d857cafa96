package server

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"strings"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
)

// authenticator tells package rpc who each caller is.
type authenticator struct {
	*Server

	mu sync.Mutex
	// compiled holds only tokens that exist, and only for one version of the rights.
	compiled   map[rpc.Credential]rpc.Caller
	compiledAt [2]uint64
}

// Identify implements rpc.Gate.
func (g *authenticator) Identify(ctx context.Context, credential rpc.Credential, freshness rpc.Freshness) (*rpc.Caller, error) {
	if freshness == rpc.Leading && g.leadership() == nil {
		return nil, g.notLeading()
	}
	state, origin := g.fsm.State(), rpc.OriginOf(ctx)
	var caller rpc.Caller
	switch {
	case g.cfg.IsAdminToken == nil && !isSigned(credential.Token):
		caller = *rpc.OpenCaller(credential)
	case credential.Token != "" && !isSigned(credential.Token) && g.cfg.IsAdminToken(credential.Token):
		caller.Rights = acl.Unlimited(structs.AdminID, structs.AdminUser)
	default:
		// Only an enrolled agent is believed about where its caller is.
		credential.Loopback = credential.Loopback && origin != rpc.Origin{}
		var err error
		if caller, err = g.holder(state, credential, freshness); err != nil {
			return nil, err
		}
	}
	caller.Origin, caller.Records = origin, state
	return &caller, nil
}

func (g *authenticator) holder(state *fsm.State, credential rpc.Credential, freshness rpc.Freshness) (rpc.Caller, error) {
	if !g.caughtUp.Load() {
		if freshness != rpc.AnyState || credential.Token != "" {
			return rpc.Caller{}, g.redirect()
		}
		return rpc.Caller{Rights: acl.Grant{Accessor: structs.AnonymousID}.Compile(), Stranger: !credential.Loopback}, nil
	}
	caller, err := g.lookUp(state, credential)
	switch {
	case errors.Is(err, structs.ErrNoSuchToken) && g.raft.State() == raft.Follower && g.leaderAddress() != "":
		return caller, g.redirect() // it may be newer than this server's state
	case err == nil && caller.Expired(now()):
		return caller, structs.ErrNoSuchToken
	}
	return caller, err
}

func (g *authenticator) lookUp(state *fsm.State, credential rpc.Credential) (rpc.Caller, error) {
	if strings.HasPrefix(credential.Token, structs.AttemptPrefix) {
		return master(state, credential.Token)
	}
	key := rpc.Credential{Token: credential.Token}
	if key.Token == "" || key.Token == structs.AnonymousSecret {
		key = rpc.Credential{Token: structs.AnonymousSecret, Loopback: credential.Loopback}
	}
	version := [2]uint64{state.Epoch(), state.IndexOf(fsm.AllRights)}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.compiledAt != version {
		g.compiled, g.compiledAt = map[rpc.Credential]rpc.Caller{}, version
	}
	if caller, ok := g.compiled[key]; ok {
		return caller, nil
	}
	token := state.TokenBySecret(key.Token)
	if token == nil {
		return rpc.Caller{}, structs.ErrNoSuchToken
	}
	grant, err := g.grantOf(state, token)
	if err != nil {
		return rpc.Caller{}, err
	}
	if key.Loopback {
		grant.Rules = append(grant.Rules, acl.CatalogReader...)
	}
	g.compiled[key] = rpc.Caller{
		Rights: grant.Compile(), Version: versionOf(grant),
		Stranger: token.AccessorID == structs.AnonymousID && !key.Loopback,
	}
	return g.compiled[key], nil
}

func (g *authenticator) grantOf(state *fsm.State, token *structs.Token) (acl.Grant, error) {
	if token.Delegation != nil {
		return g.delegated(state, token)
	}
	rules, err := rulesOf(state, token, g.cfg.Datacenter)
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

// RightsChanged implements rpc.Gate.
func (g *authenticator) RightsChanged() (changed <-chan struct{}, done func()) {
	return g.fsm.Watch(fsm.AllRights)
}
