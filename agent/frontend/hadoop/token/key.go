package token

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster-cluster/muster/rpc/hadooppb"
)

// ErrInvalid is wrapped by every refusal of a token.
var ErrInvalid = errors.New("invalid token")

// SecretSize is the least number of bytes in a key's secret.
const SecretSize = 32

// Key signs tokens. A token names its key's ID, so keys can be replaced gradually.
type Key struct {
	ID     uint32
	Secret []byte
}

// Issue makes a token, which clients will offer to the addresses in service. A master
// fills in an empty service itself.
func (k Key) Issue(id Identifier, service string) (*hadooppb.Token, error) {
	identifier, err := id.encode(k.ID)
	if err != nil {
		return nil, err
	}
	password, err := k.sign(identifier)
	if err != nil {
		return nil, err
	}
	return &hadooppb.Token{Identifier: identifier, Password: password, Kind: new(string(id.Kind())), Service: &service}, nil
}

func (k Key) sign(identifier []byte) ([]byte, error) {
	if len(k.Secret) < SecretSize {
		return nil, fmt.Errorf("token key %d has %d bytes, and needs at least %d", k.ID, len(k.Secret), SecretSize)
	}
	mac := hmac.New(sha256.New, k.Secret)
	mac.Write(identifier)
	return mac.Sum(nil), nil
}

// Keys are all the keys whose tokens are still good.
type Keys []Key

// Password returns what an identifier says and the password that goes with it.
// Anybody can make up an identifier: believe it only of a peer that proves the password.
func (keys Keys) Password(identifier []byte, now time.Time) (Identifier, []byte, error) {
	id, keyID, err := decode(identifier)
	if err != nil {
		return Identifier{}, nil, err
	}
	i := slices.IndexFunc(keys, func(k Key) bool { return k.ID == keyID })
	if i < 0 {
		return Identifier{}, nil, fmt.Errorf("%w: this cluster has no key %d; get a new token", ErrInvalid, keyID)
	}
	if err := id.checkExpiry(now); err != nil {
		return Identifier{}, nil, err
	}
	password, err := keys[i].sign(identifier)
	return id, password, err
}

// Verify checks a token that arrived whole, inside a request, and returns what it says.
func (keys Keys) Verify(token *hadooppb.Token, want Kind, now time.Time) (Identifier, error) {
	id, password, err := keys.Password(token.GetIdentifier(), now)
	switch {
	case err != nil:
		return Identifier{}, err
	case !hmac.Equal(password, token.GetPassword()):
		return Identifier{}, fmt.Errorf("%w: its password is wrong; it was altered, or is another cluster's", ErrInvalid)
	case id.Kind() != want:
		return Identifier{}, fmt.Errorf("%w: its kind is %s, and %s is needed", ErrInvalid, id.Kind(), want)
	}
	return id, nil
}
