// Package secrets encrypts and decrypts their values, and is the leader's loop that moves them to the key in use.
package secrets

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/hex"
	"slices"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/rpc/keys"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// resealInterval is how soon a rotation's switch is followed.
const resealInterval = 10 * time.Second

// Sealer has a server's keys, which are nil on an open cluster.
type Sealer struct{ Keys *keys.Identity }

func (s Sealer) wrappingKeys() []keys.WrappingKey {
	if s.Keys == nil {
		return nil
	}
	return s.Keys.Ring().WrappingKeys()
}

func (s Sealer) seal(secret structs.Secret, value []byte) structs.Secret {
	secret.KeyID, secret.Sealed = "", value
	if own := s.wrappingKeys(); len(own) > 0 {
		secret.KeyID, secret.Sealed = own[0].ID(), own[0].Seal(secret.Name, value)
	}
	return secret
}

// Seal returns a record for the value. It has the present one's version if that is the same, so that nothing seems out of date.
func (s Sealer) Seal(state *fsm.State, name string, value []byte) structs.Secret {
	var version [8]byte
	rand.Read(version[:])
	secret := structs.Secret{Name: name, Version: hex.EncodeToString(version[:])}
	if present, err := s.Open(state, name); err == nil && subtle.ConstantTimeCompare(present, value) == 1 {
		secret.Version = state.Secret(name).Version
	}
	return s.seal(secret, value)
}

// Open returns the named secret's value.
func (s Sealer) Open(state *fsm.State, name string) ([]byte, error) {
	secret := state.Secret(name)
	if secret == nil {
		return nil, structs.NoSuchSecret(name)
	}
	return open(secret, s.wrappingKeys())
}

func open(secret *structs.Secret, with []keys.WrappingKey) ([]byte, error) {
	if secret.KeyID == "" {
		return secret.Sealed, nil
	}
	for _, key := range with {
		if key.ID() == secret.KeyID {
			return key.Open(secret.Name, secret.Sealed)
		}
	}
	return nil, structs.Errorf(structs.Conflict,
		"secret %q was encrypted with another cluster's key; give that to `muster secret unseal`, or set the secret again", secret.Name)
}

// Values returns those of several, by name.
func (s Sealer) Values(state *fsm.State, names []string) (map[string]string, error) {
	values := map[string]string{}
	for _, name := range names {
		value, err := s.Open(state, name)
		if err != nil {
			return nil, err
		}
		values[name] = string(value)
	}
	return values, nil
}

// Statuses lists the secrets that a query selects.
func (s Sealer) Statuses(state *fsm.State, q *wire.SecretQuery) []view.SecretStatus {
	known := structs.Each(s.wrappingKeys(), keys.WrappingKey.ID)
	listed := slices.DeleteFunc(state.Secrets(q.Prefix), func(secret *structs.Secret) bool { return structs.ValidateSecretName(secret.Name) != nil }) // muster's own
	return structs.Each(listed, func(secret *structs.Secret) view.SecretStatus {
		status := fsm.StatusOfSecret(secret)
		status.Unreadable = status.Encrypted && !slices.Contains(known, secret.KeyID)
		return status
	})
}

// Reseal encrypts with the key in use each secret that any of this server's keys opens, or one of others. It returns the names of the rest.
func (s Sealer) Reseal(ctx context.Context, term *consensus.Term, others []keys.WrappingKey) (unreadable []string, _ error) {
	var due []structs.Secret
	known, current := append(s.wrappingKeys(), others...), s.seal(structs.Secret{}, nil).KeyID
	for _, secret := range term.FSM.State().Secrets("") {
		if secret.KeyID == current || s.Keys != nil && s.Keys.Ring().IsNext(secret.KeyID) { // an earlier leader was a step ahead
			continue
		} else if value, err := open(secret, known); err != nil {
			unreadable = append(unreadable, secret.Name)
		} else {
			due = append(due, s.seal(*secret, value))
		}
	}
	for len(due) > 0 {
		batch := structs.FirstBatch(due, len(due), wire.MessageBytes)
		if _, err := consensus.Decide(ctx, term, fsm.ResealSecrets, &batch); err != nil {
			return nil, err
		}
		due = due[len(batch):]
	}
	return unreadable, nil
}

// Run works until the term ends. After a rotation, the old key then opens only old backups.
func (s Sealer) Run(term *consensus.Term) {
	for ok := s.Keys != nil; ok; ok = rpc.Sleep(term.Ctx, resealInterval) {
		_, err := s.Reseal(term.Ctx, term, nil)
		term.Failed("encrypt secrets with the key in use", err)
	}
}
