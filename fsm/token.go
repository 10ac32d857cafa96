package fsm

import (
	"cmp"
	"crypto/sha256"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

var (
	tokens = newTable("tokens", func(t *structs.Token) string { return t.AccessorID }, touchRights)
	// tokensBySecret is keyed by a hash, so that the time of a search says nothing of any secret.
	tokensBySecret = tokens.by(func(t *structs.Token) string { return hashed(t.SecretID) })
)

func hashed(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return string(sum[:])
}

// SaveToken creates a token, or changes the rights and description of one.
var SaveToken = newCommand(17, "save a token", 1, func(tx *tx, in *wire.Saving[structs.Token]) (*structs.Token, error) {
	token, admit := &in.Record, admitChangedToken
	if in.Create {
		admit = admitNewToken
	}
	var noPolicy, noRole error
	token.Policies, noPolicy = policies.pin(tx.State, token.Policies)
	token.Roles, noRole = roles.pin(tx.State, token.Roles)
	if err := cmp.Or(checkSaving(tx, tokens, in, "the token"), admit(tx, token), noPolicy, noRole); err != nil {
		return nil, err
	}
	tokens.put(tx, token)
	return tx.describeToken(tokens.get(tx.State, token.AccessorID)), nil
})

func admitNewToken(tx *tx, token *structs.Token) error {
	if token.CreateTime = tx.now; token.ExpirationTTL != 0 {
		token.ExpirationTime, token.ExpirationTTL = tx.now.Add(token.ExpirationTTL), 0
	}
	for _, id := range []string{token.AccessorID, token.SecretID} {
		if id == structs.AdminID || tokens.get(tx.State, id) != nil || tx.TokenBySecret(id) != nil {
			return structs.Errorf(structs.Conflict, "Invalid Token: its AccessorID or SecretID is already in use; leave them out to have new ones made")
		}
	}
	if token.Expired(tx.now) {
		return structs.Errorf(structs.Invalid, "Invalid Token: ExpirationTime %s is in the past", token.ExpirationTime.Std())
	}
	return nil
}

func admitChangedToken(tx *tx, token *structs.Token) error {
	before := tokens.get(tx.State, token.AccessorID)
	switch {
	case before == nil || before.Expired(tx.now):
		return structs.Errorf(structs.NotFound, "there is no token with that AccessorID; `muster acl token list` shows them")
	case before.Delegation != nil:
		return structs.Errorf(structs.Invalid, "a delegation token has its maker's rights, and cannot be changed; change those, or delete it")
	case cmp.Or(token.SecretID, before.SecretID) != before.SecretID:
		return structs.Errorf(structs.Invalid, "a token's SecretID cannot be changed; make another token")
	case cmp.Or(token.ExpirationTime, before.ExpirationTime) != before.ExpirationTime || token.ExpirationTTL != 0:
		return structs.Errorf(structs.Invalid, "a token's expiry cannot be changed; make another token")
	}
	// Consul's clients know no User, and would drop it at each update.
	token.User = cmp.Or(token.User, before.User)
	token.SecretID, token.ExpirationTime, token.CreateTime = before.SecretID, before.ExpirationTime, before.CreateTime
	return nil
}

// DeleteToken revokes the token with an accessor.
var DeleteToken = newCommand(18, "delete a token", 1, func(tx *tx, accessor *structs.Named) (structs.None, error) {
	switch accessor.Name {
	case structs.AnonymousID:
		return structs.None{}, structs.Errorf(structs.Invalid, "the anonymous token cannot be deleted; remove its policies instead")
	case structs.AdminID:
		return structs.None{}, structs.Errorf(structs.Invalid, "the administrator's token comes with the keys; rotate them to revoke it")
	}
	tokens.remove(tx, tokens.get(tx.State, accessor.Name))
	return structs.None{}, nil
})

// TokenBySecret returns a token, which may have expired, or nil.
func (s *State) TokenBySecret(secret string) *structs.Token {
	return s.describeToken(tokensBySecret.get(s, hashed(secret)))
}

// Token returns the token with an accessor, which may have expired, or nil.
func (s *State) Token(accessor *structs.Named) *structs.Token {
	return s.describeToken(tokens.get(s, accessor.Name))
}

// Tokens returns all tokens, by accessor.
func (s *State) Tokens() (all []*structs.Token) {
	for token := range tokens.scan(s, "") {
		all = append(all, s.describeToken(token))
	}
	return all
}

func (s *State) describeToken(token *structs.Token) *structs.Token {
	if token != nil {
		token = new(*token)
		token.Policies, token.Roles = policies.describe(s, token.Policies), roles.describe(s, token.Roles)
	}
	return token
}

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
