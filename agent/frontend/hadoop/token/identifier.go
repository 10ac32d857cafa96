// Package token makes and checks the tokens of Hadoop's protocols, and reads and
// writes the files that hold them.
//
// It keeps no state. Whether a token has been cancelled, is due for renewal or has
// been used before is for the caller to know.
package token

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster-cluster/muster/rpc/hadooppb"
)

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
