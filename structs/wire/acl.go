package wire

import (
	"cmp"

	"github.com/muster-cluster/muster/structs"
)

// Saving creates a policy, a role or a token, or replaces the one with its ID.
type Saving[T any] struct {
	Record T    `codec:"record"`
	Create bool `codec:"create,omitempty"`
	// Expect, if set, is the ModifyIndex that the record must have. Zero means that it must not exist.
	Expect *uint64 `codec:"expect,omitempty"`
}

// Normalize checks the record.
func (s *Saving[T]) Normalize() error {
	return any(&s.Record).(interface{ Normalize() error }).Normalize()
}

// How long a delegation token lasts without renewal, and with it.
const (
	DelegationTerm    = 24 * structs.Hour
	MaxDelegationLife = 7 * 24 * structs.Hour
)

// Actor is who makes a request. The leader sets it.
type Actor struct {
	User     string `codec:"user,omitempty"`
	Accessor string `codec:"accessor,omitempty"`
}

// Delegating asks for a delegation token.
type Delegating struct {
	Renewer string `codec:"renewer,omitempty"`
	// Term and Life may shorten DelegationTerm and MaxDelegationLife.
	Term structs.Duration `codec:"term"`
	Life structs.Duration `codec:"life"`
	By   Actor            `codec:"by"`
	// Accessor is the new token's. The leader sets it.
	Accessor string `codec:"accessor"`
}

// Normalize fills in the defaults and checks the result.
func (d *Delegating) Normalize() error {
	d.Term, d.Life = cmp.Or(d.Term, DelegationTerm), cmp.Or(d.Life, MaxDelegationLife)
	switch {
	case d.Term < structs.Second || d.Term > DelegationTerm:
		return structs.FieldPath{"term"}.Refuse("%s is outside 1s to %s", d.Term, DelegationTerm)
	case d.Life < structs.Second || d.Life > MaxDelegationLife:
		return structs.FieldPath{"life"}.Refuse("%s is outside 1s to %s", d.Life, MaxDelegationLife)
	}
	return structs.ValidateName("renewer", cmp.Or(d.Renewer, "none"))
}

// Delegated names a delegation token to renew or cancel.
type Delegated struct {
	Secret string `codec:"secret"`
	By     Actor  `codec:"by"`
}
