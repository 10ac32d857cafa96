package fsm

import (
	"reflect"
	"slices"

	"github.com/muster-cluster/muster/structs/wire"
)

// keepRevocations removes from a restored state the tokens, sessions and locks that have ended in the present one.
func keepRevocations(tx *tx, present *State) (out wire.Restored) {
	list := func(into *[]wire.LeftOut, id, name string) {
		if len(*into) < wire.MaxLeftOut {
			*into = append(*into, wire.LeftOut{ID: id, Name: name})
		} else {
			out.Unlisted++
		}
	}
	for _, token := range tokens.list(tx.State, "") {
		if now := tokens.get(present, token.AccessorID); now == nil || now.SecretID != token.SecretID {
			tokens.remove(tx, token)
			list(&out.Tokens, token.AccessorID, token.Description)
		} else {
			lesser := *token
			lesser.Policies, lesser.Roles = common(token.Policies, now.Policies), common(token.Roles, now.Roles)
			lesser.ServiceIdentities, lesser.NodeIdentities = common(token.ServiceIdentities, now.ServiceIdentities), common(token.NodeIdentities, now.NodeIdentities)
			tokens.put(tx, &lesser)
		}
	}
	for _, session := range sessions.list(tx.State, "") {
		if present.Session(session.ID) == nil {
			ended := *session
			ended.LockDelay = 0 // it began when the session did end, and what is left of it carries over
			endSession(tx, &ended)
			list(&out.Sessions, session.ID, session.Name)
		}
		for _, held := range kvBySession.list(tx.State, under(session.ID)) {
			if kvBySession.get(present, kvBySession.key(held)) == nil {
				released := *held
				released.Session = ""
				putKey(tx, &released)
			}
		}
	}
	for _, delay := range lockDelays.list(present, "") {
		lockDelays.put(tx, new(*delay))
	}
	return out
}

// common returns the rights that a token had then, and has still.
func common[T any](then, now []T) (both []T) {
	for _, had := range then {
		if slices.ContainsFunc(now, func(has T) bool { return reflect.DeepEqual(had, has) }) {
			both = append(both, had)
		}
	}
	return both
}
