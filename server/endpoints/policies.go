package endpoints

import (
	"slices"
	"strings"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
)

// policyReader implements rpc.PolicyReader on one state.
type policyReader struct {
	auth  *authenticator
	state *fsm.State
}

// RightsOf passes over a policy that has been deleted.
func (p policyReader) RightsOf(ids []string) (*acl.Rights, error) {
	caller, err := p.auth.cached(p.state, rpc.Credential{User: "policies " + strings.Join(ids, " ")}, func() (rpc.Caller, error) {
		rules, err := rulesOf(p.state, &structs.Token{Links: linksTo(p.state, ids)}, p.auth.cfg.Datacenter)
		grant := acl.Grant{Rules: rules}
		return rpc.Caller{Rights: grant.Compile(), Version: versionOf(grant)}, err
	})
	return caller.Rights, err
}

func linksTo(state *fsm.State, ids []string) (links structs.Links) {
	for _, id := range ids {
		if policy := state.Policy(&structs.Link{ID: id}); policy != nil {
			links.Policies = append(links.Policies, structs.Link{ID: id, Name: policy.Name})
		}
	}
	return links
}

// Reserves goes by the rules that give a name or a prefix. One for all names, as an administrator has, reserves none.
func (p policyReader) Reserves(name string) bool {
	all, _ := p.auth.cached(p.state, rpc.Credential{User: "reserved names"}, func() (rpc.Caller, error) {
		var grant acl.Grant
		for _, policy := range p.state.Policies() {
			rules, _ := acl.Parse(policy.Rules) // one that cannot be read gives its holders nothing either
			grant.Rules = append(grant.Rules, slices.DeleteFunc(rules, func(r acl.Rule) bool {
				return r.Resource != acl.Job || r.Name == "" || r.Level != acl.Write || !acl.CountsIn(p.auth.cfg.Datacenter, policy.Datacenters...)
			})...)
		}
		return rpc.Caller{Rights: grant.Compile()}, nil
	})
	return all.Mentions(acl.Job, name)
}

// containerToken returns nil unless the secret is that of a live container with policies.
func containerToken(state *fsm.State, secret string) *structs.Token {
	subject, isSigned := state.SigningKey().Subject(secret)
	c := state.Container(strings.TrimPrefix(subject, structs.ContainerTokenPrefix))
	if !isSigned || c == nil || c.Ended() || len(c.PolicyIDs) == 0 {
		return nil
	}
	return &structs.Token{
		AccessorID: c.ID, SecretID: secret, User: structs.UserOf(c.Origin()), CreateTime: c.CreatedAt,
		Description: "The token of a container, which ends with it", Links: linksTo(state, c.PolicyIDs),
	}
}

func (a *authenticator) container(state *fsm.State, secret string) (rpc.Caller, error) {
	token := containerToken(state, secret)
	if token == nil {
		return rpc.Caller{}, structs.ErrNoSuchToken
	}
	shared, err := policyReader{a, state}.RightsOf(structs.Each(token.Policies, func(l structs.Link) string { return l.ID }))
	if err != nil {
		return rpc.Caller{}, err
	}
	rights := new(*shared)
	rights.Accessor, rights.User = token.AccessorID, token.User
	return rpc.Caller{Rights: rights, Version: versionOf(rights.Grant)}, nil
}

// checkRules keeps from a cluster with older servers the rules that those could not read.
func checkRules(state *fsm.State, text string) error {
	rules, err := acl.Parse(text)
	for _, rule := range rules {
		switch {
		case rule.Level == acl.Garbled:
			return structs.Errorf(structs.Invalid, `Failed to parse ACL rules: the intentions of service %q are one of "deny", "read" and "write"`, rule.Name)
		case (rule.Resource == acl.Secret || rule.Resource == acl.Job) && strings.Contains(rule.Name, "*"):
			return structs.Errorf(structs.Invalid, `Failed to parse ACL rules: no %s is named %q; for all that start alike, write %[1]s_prefix without the "*"`, rule.Resource, rule.Name)
		case !rule.IsInFirstFormat() && state.Format() < structs.Format2:
			return structs.Errorf(structs.Conflict, "a %s rule needs format version 2, and the cluster is at %d; upgrade every server first", rule.Resource, state.Format())
		}
	}
	return err
}
