// Package token makes and checks the tokens of Hadoop's protocols, and reads and
// writes the files that hold them.
//
// It keeps no state. Whether a token has been cancelled, is due for renewal or has
// been used before is for the caller to know.
package token

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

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

// Kind tells a client for which protocol a token is meant.
type Kind string

// The kinds, as Hadoop spells them.
const (
	KindMaster     Kind = "YARN_AM_RM_TOKEN"
	KindNode       Kind = "NMToken"
	KindContainer  Kind = "ContainerToken"
	KindDelegation Kind = "RM_DELEGATION_TOKEN"
)

// maxIdentifier keeps a login, which holds the identifier in base64, within the
// 4096 bytes that DIGEST-MD5 allows.
const maxIdentifier = 2048

// Identifier is what a token says. Exactly one of its messages is set, except in
// the zero Identifier, which stands for no token. It is signed, but not secret.
type Identifier struct {
	Master     *hadooppb.AMRMTokenIdentifier
	Node       *hadooppb.NMTokenIdentifier
	Container  *hadooppb.ContainerTokenIdentifier
	Delegation *hadooppb.YARNDelegationTokenIdentifier
	// Reference is the issuer's own name for what the token stands for, if it needs one.
	Reference string
}

// Kind is empty for the zero Identifier.
func (id Identifier) Kind() Kind {
	kind, _ := id.message()
	return kind
}

func (id Identifier) message() (Kind, proto.Message) {
	switch {
	case id.Master != nil:
		return KindMaster, id.Master
	case id.Node != nil:
		return KindNode, id.Node
	case id.Container != nil:
		return KindContainer, id.Container
	case id.Delegation != nil:
		return KindDelegation, id.Delegation
	}
	return "", nil
}

// checkExpiry passes a master's tokens, which last as long as its attempt.
func (id Identifier) checkExpiry(now time.Time) error {
	var end time.Time
	switch id.Kind() {
	case KindContainer:
		end = time.UnixMilli(id.Container.GetExpiryTimeStamp())
	case KindDelegation:
		end = time.UnixMilli(id.Delegation.GetMaxDate())
	default:
		return nil
	}
	if now.Before(end) {
		return nil
	}
	return fmt.Errorf("%w: this %s expired at %s, and it is now %s; get a new one",
		ErrInvalid, id.Kind(), end.UTC().Format(time.RFC3339), now.UTC().Format(time.RFC3339))
}

// encode gives Hadoop's own form, so that its tools can print a token, and then a seal.
func (id Identifier) encode(keyID uint32) ([]byte, error) {
	kind, message := id.message()
	if message == nil {
		return nil, fmt.Errorf("%w: its identifier is empty", ErrInvalid)
	}
	encoded, err := proto.Marshal(message)
	if err != nil {
		return nil, err
	}
	seal := &hadooppb.Seal{Kind: new(string(kind)), KeyId: &keyID, Reference: &id.Reference}
	encoded, err = proto.MarshalOptions{}.MarshalAppend(encoded, seal)
	if len(encoded) > maxIdentifier {
		return nil, fmt.Errorf("%w: its identifier has %d bytes, and the limit is %d; use shorter names",
			ErrInvalid, len(encoded), maxIdentifier)
	}
	return encoded, err
}

func decode(encoded []byte) (id Identifier, keyID uint32, err error) {
	foreign := fmt.Errorf("%w: muster did not issue it", ErrInvalid)
	options := proto.UnmarshalOptions{DiscardUnknown: true}
	var seal hadooppb.Seal
	if len(encoded) > maxIdentifier || options.Unmarshal(encoded, &seal) != nil {
		return Identifier{}, 0, foreign
	}
	id.Reference = seal.GetReference()
	switch Kind(seal.GetKind()) {
	case KindMaster:
		id.Master = &hadooppb.AMRMTokenIdentifier{}
	case KindNode:
		id.Node = &hadooppb.NMTokenIdentifier{}
	case KindContainer:
		id.Container = &hadooppb.ContainerTokenIdentifier{}
	case KindDelegation:
		id.Delegation = &hadooppb.YARNDelegationTokenIdentifier{}
	}
	if _, message := id.message(); message == nil || options.Unmarshal(encoded, message) != nil {
		return Identifier{}, 0, foreign
	}
	return id, seal.GetKeyId(), nil
}
