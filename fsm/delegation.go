package fsm

import (
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

var delegationsByUser = tokens.by(func(t *structs.Token) string {
	if t.Delegation == nil {
		return ""
	}
	return join(t.User, t.AccessorID)
})

// Delegate makes a delegation token for the caller.
var Delegate = newCommand(50, "make a delegation token", 1, func(tx *tx, in *wire.Delegating) (*structs.Token, error) {
	if err := tx.refuseDelegate(in.By); err != nil {
		return nil, err
	} else if len(tx.SigningKey()) == 0 {
		return nil, errNoKey
	} else if err := tx.admitDelegation(in.By.User); err != nil {
		return nil, err
	}
	token := &structs.Token{
		AccessorID: in.Accessor, SecretID: tx.SigningKey().Secret(structs.DelegationPrefix + in.Accessor), User: in.By.User,
		Description: "A delegation token", ExpirationTime: tx.now.Add(min(in.Term, in.Life)),
		Delegation: &structs.Delegation{For: in.By.Accessor, Renewer: in.Renewer, Term: in.Term, MaxTime: tx.now.Add(in.Life)},
	}
	if err := admitNewToken(tx, token); err != nil {
		return nil, err
	}
	tokens.put(tx, token)
	return token, nil
})

// admitDelegation counts a token until it is reaped, which is within a minute of its expiry.
func (s *State) admitDelegation(user string) error {
	const wayOut = "cancel some, or wait for them to expire"
	if all := delegationsByUser.rows(s).Len(); all >= structs.MaxDelegations {
		return structs.Errorf(structs.TooLarge, "the cluster has %d delegation tokens, which is the limit; %s", all, wayOut)
	}
	if own := len(delegationsByUser.list(s, under(user))); own >= structs.MaxUserDelegations {
		return structs.Errorf(structs.TooLarge, "user %q has %d delegation tokens, which is the limit; %s", user, own, wayOut)
	}
	return nil
}

// RenewDelegation extends a delegation token, and returns its new expiry.
var RenewDelegation = newCommand(51, "renew a delegation token", 1, func(tx *tx, in *wire.Delegated) (structs.Time, error) {
	token, err := tx.delegated(in)
	switch {
	case err != nil:
		return 0, err
	case token.Delegation.Renewer == "":
		return 0, structs.Errorf(structs.Denied, "Permission denied: the delegation token names no renewer, so nobody may renew it; get another")
	case token.Delegation.Renewer != in.By.User:
		return 0, structs.Errorf(structs.Denied, "Permission denied: only user %q may renew the delegation token, and the caller is %q", token.Delegation.Renewer, in.By.User)
	}
	token = new(*token)
	token.ExpirationTime = min(tx.now.Add(token.Delegation.Term), token.Delegation.MaxTime)
	tokens.put(tx, token)
	return token.ExpirationTime, nil
})

// CancelDelegation revokes a delegation token.
var CancelDelegation = newCommand(52, "cancel a delegation token", 1, func(tx *tx, in *wire.Delegated) (structs.None, error) {
	token, err := tx.delegated(in)
	if err != nil {
		return structs.None{}, err
	}
	if user := in.By.User; user != token.User && (user == "" || user != token.Delegation.Renewer) {
		return structs.None{}, structs.Errorf(structs.Denied, "Permission denied: only its owner or its renewer may cancel a delegation token, and the caller is %q", user)
	}
	tokens.remove(tx, token)
	return structs.None{}, nil
})

func (tx *tx) delegated(in *wire.Delegated) (*structs.Token, error) {
	token := tokensBySecret.get(tx.State, hashed(in.Secret))
	if token == nil || token.Delegation == nil || token.Expired(tx.now) {
		return nil, structs.Errorf(structs.NotFound, "the delegation token is unknown, cancelled or expired; get another")
	}
	return token, tx.refuseDelegate(in.By)
}

// refuseDelegate keeps a delegation token from outliving its maximum through another.
func (s *State) refuseDelegate(by wire.Actor) error {
	if token := tokens.get(s, by.Accessor); token != nil && token.Delegation != nil {
		return structs.Errorf(structs.Denied, "Permission denied: a delegation token cannot get, renew or cancel one; call with the user's own token")
	}
	return nil
}
