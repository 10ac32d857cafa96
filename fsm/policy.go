package fsm

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/wire"
)

// AllRights covers every policy, role and token.
var AllRights = Topic{kindList, "rights"}

func touchRights[T any](tx *tx, _ *T) { tx.touch(AllRights) }

var (
	policies = named[structs.Policy]{what: "policy", link: func(p *structs.Policy) structs.Link { return structs.Link{ID: p.ID, Name: p.Name} }}.
			in(newTable("policies", func(p *structs.Policy) string { return p.ID }, touchRights))
	roles = named[structs.Role]{what: "role", link: func(r *structs.Role) structs.Link { return structs.Link{ID: r.ID, Name: r.Name} }}.
		in(newTable("roles", func(r *structs.Role) string { return r.ID }, touchRights))
)

// named is a table whose rows have an ID that never changes and a name that may.
type named[T any] struct {
	*table[T]
	byName *index[T]
	what   string
	link   func(*T) structs.Link
}

func (n named[T]) in(t *table[T]) named[T] {
	n.table, n.byName = t, t.by(func(row *T) string { return structs.Fold(n.link(row).Name) })
	return n
}

func (n named[T]) find(s *State, link structs.Link) *T {
	if link.ID != "" {
		return n.get(s, link.ID)
	}
	return n.byName.get(s, structs.Fold(link.Name))
}

func (n named[T]) save(tx *tx, in *wire.Saving[T]) error {
	link := n.link(&in.Record)
	if err := checkSaving(tx, n.table, in, fmt.Sprintf("%s %q", n.what, link.Name)); err != nil {
		return err
	}
	switch namesake := n.byName.get(tx.State, structs.Fold(link.Name)); {
	case in.Create != (n.get(tx.State, link.ID) == nil):
		return structs.Errorf(structs.NotFound, "there is no %s with ID %q", n.what, link.ID)
	case namesake != nil && n.link(namesake).ID != link.ID:
		return structs.Errorf(structs.Conflict, "a %s named %q already exists; update that one, or pick another name", n.what, link.Name)
	}
	n.put(tx, &in.Record)
	return nil
}

// checkSaving refuses a record that is not at the index expected of it, if any is.
func checkSaving[T any](tx *tx, t *table[T], in *wire.Saving[T], what string) error {
	var index uint64
	if stored := t.get(tx.State, t.key(&in.Record)); stored != nil {
		index = t.indexes(stored).ModifyIndex
	}
	if in.Expect != nil && *in.Expect != index {
		return staleIndex(what, *in.Expect, index)
	}
	return nil
}

// pin turns links into IDs alone, so that renaming their targets changes nothing.
func (n named[T]) pin(s *State, links []structs.Link) (pinned []structs.Link, _ error) {
	for _, link := range links {
		row := n.find(s, link)
		if row == nil {
			return nil, structs.Errorf(structs.Invalid, "there is no %s %q; `muster acl %[1]s list` shows them", n.what, cmp.Or(link.ID, link.Name))
		}
		if id := (structs.Link{ID: n.link(row).ID}); !slices.Contains(pinned, id) {
			pinned = append(pinned, id)
		}
	}
	return pinned, nil
}

// describe adds the current names to links, and drops those whose targets are gone.
func (n named[T]) describe(s *State, links []structs.Link) (described []structs.Link) {
	for _, link := range links {
		if row := n.find(s, link); row != nil {
			described = append(described, n.link(row))
		}
	}
	return described
}

// builtIn holds the rules of the policies that every cluster has. They are not
// stored, so that they cover the resources that a later version adds.
var builtIn = map[string]string{
	structs.ManagementPolicyID: acl.Format(acl.Everything(acl.Write)),
	structs.ReadOnlyPolicyID:   acl.Format(acl.ReadOnly()),
}

func establishRights(tx *tx) {
	policies.put(tx, &structs.Policy{ID: structs.ManagementPolicyID, Name: "global-management", Description: "Built in: may do everything"})
	policies.put(tx, &structs.Policy{ID: structs.ReadOnlyPolicyID, Name: "builtin/global-read-only", Description: "Built in: may read everything"})
	tokens.put(tx, &structs.Token{AccessorID: structs.AnonymousID, SecretID: structs.AnonymousSecret, Description: "Anonymous Token", CreateTime: tx.now})
}

// SavePolicy creates or replaces a policy. Its rules have been checked.
var SavePolicy = newCommand(13, "save a policy", 1, func(tx *tx, in *wire.Saving[structs.Policy]) (*structs.Policy, error) {
	if builtIn[in.Record.ID] != "" {
		return nil, structs.Errorf(structs.Invalid, "a built-in policy cannot be changed; make another")
	}
	err := policies.save(tx, in)
	return tx.Policy(&structs.Link{ID: in.Record.ID}), err
})

// DeletePolicy removes a policy, and with it what it gave to roles and tokens.
var DeletePolicy = newCommand(14, "delete a policy", 1, func(tx *tx, in *structs.Link) (structs.None, error) {
	policy := policies.find(tx.State, *in)
	if policy != nil && builtIn[policy.ID] != "" {
		return structs.None{}, structs.Errorf(structs.Invalid, "policy %q is built in, and cannot be deleted", policy.Name)
	}
	policies.remove(tx, policy)
	return structs.None{}, nil
})

// SaveRole creates or replaces a role.
var SaveRole = newCommand(15, "save a role", 1, func(tx *tx, in *wire.Saving[structs.Role]) (_ *structs.Role, err error) {
	if in.Record.Policies, err = policies.pin(tx.State, in.Record.Policies); err == nil {
		err = roles.save(tx, in)
	}
	return tx.Role(&structs.Link{ID: in.Record.ID}), err
})

// DeleteRole removes a role, and with it what it gave to tokens.
var DeleteRole = newCommand(16, "delete a role", 1, func(tx *tx, in *structs.Link) (structs.None, error) {
	roles.remove(tx, roles.find(tx.State, *in))
	return structs.None{}, nil
})

// Policy returns the linked policy, or nil.
func (s *State) Policy(link *structs.Link) *structs.Policy {
	policy := policies.find(s, *link)
	if policy != nil && builtIn[policy.ID] != "" {
		policy = new(*policy)
		policy.Rules = builtIn[policy.ID]
	}
	return policy
}

// Policies returns all policies, by name.
func (s *State) Policies() (all []*structs.Policy) {
	for policy := range policies.byName.scan(s, "") {
		all = append(all, s.Policy(&structs.Link{ID: policy.ID}))
	}
	return all
}

// Role returns the linked role with the names of its policies, or nil.
func (s *State) Role(link *structs.Link) *structs.Role {
	role := roles.find(s, *link)
	if role != nil {
		role = new(*role)
		role.Policies = policies.describe(s, role.Policies)
	}
	return role
}

// Roles returns all roles, by name.
func (s *State) Roles() (all []*structs.Role) {
	for role := range roles.byName.scan(s, "") {
		all = append(all, s.Role(&structs.Link{ID: role.ID}))
	}
	return all
}
