package wire

import (
	"slices"

	"github.com/muster-cluster/muster/structs"
)

// Limits of the key-value store.
const (
	MaxKeyBytes   = 4096
	MaxValueBytes = 512 << 10
)

// KVVerb is what a KVOp does.
type KVVerb string

// The verbs. Those that check-and-set compare KVOp.Index with the key's ModifyIndex.
const (
	KVSet        KVVerb = "set"
	KVCAS        KVVerb = "cas"
	KVLock       KVVerb = "lock"
	KVUnlock     KVVerb = "unlock"
	KVDelete     KVVerb = "delete"
	KVDeleteCAS  KVVerb = "delete-cas"
	KVDeleteTree KVVerb = "delete-tree"

	KVGet            KVVerb = "get"
	KVGetOrEmpty     KVVerb = "get-or-empty"
	KVGetTree        KVVerb = "get-tree"
	KVCheckIndex     KVVerb = "check-index"
	KVCheckSession   KVVerb = "check-session"
	KVCheckNotExists KVVerb = "check-not-exists"
)

var (
	writingVerbs = []KVVerb{KVSet, KVCAS, KVLock, KVUnlock, KVDelete, KVDeleteCAS, KVDeleteTree}
	readingVerbs = []KVVerb{KVGet, KVGetOrEmpty, KVGetTree, KVCheckIndex, KVCheckSession, KVCheckNotExists}
)

// Writes reports whether the verb may change the state. The others are for transactions.
func (v KVVerb) Writes() bool { return slices.Contains(writingVerbs, v) }

// KVOp is one operation on the key-value store.
type KVOp struct {
	Verb    KVVerb `codec:"verb"`
	Key     string `codec:"key,omitempty"`
	Value   []byte `codec:"value,omitempty"`
	Flags   uint64 `codec:"flags,omitempty"`
	Index   uint64 `codec:"index,omitempty"`
	Session string `codec:"session,omitempty"`
}

// Normalize checks the operation.
func (op *KVOp) Normalize() error {
	op.Session = structs.Fold(op.Session)
	switch {
	case !op.Verb.Writes() && !slices.Contains(readingVerbs, op.Verb):
		return structs.Errorf(structs.Invalid, "KV verb %.64q is not one of %q", op.Verb, slices.Concat(writingVerbs, readingVerbs))
	case op.Key == "" && op.Verb != KVDeleteTree && op.Verb != KVGetTree:
		return structs.Errorf(structs.Invalid, "Missing key name")
	case op.Session == "" && (op.Verb == KVLock || op.Verb == KVUnlock):
		return structs.Errorf(structs.Invalid, "missing session: name the one that should %s the key", op.Verb)
	case len(op.Key) > MaxKeyBytes:
		return structs.Errorf(structs.Invalid, "key is %d bytes long; the limit is %d", len(op.Key), MaxKeyBytes)
	case len(op.Value) > MaxValueBytes:
		return structs.Errorf(structs.TooLarge, "value of key %q is %d bytes long; the limit is %d", op.Key, len(op.Value), MaxValueBytes)
	}
	return nil
}

// KVQuery reads one key, or every key that starts with Key.
type KVQuery struct {
	Key    string
	Prefix bool
	// KeysOnly leaves the values out.
	KeysOnly bool
	// Separator, with Prefix and KeysOnly, lets a server give only the first of the keys that are alike up to it.
	Separator string `codec:"separator,omitempty" since:"2,optional"`
}

// CheckConditions refuses a write with a condition that its verb does not look at.
func (op *KVOp) CheckConditions() error {
	switch {
	case !op.Verb.Writes():
	case op.Index != 0 && op.Verb != KVCAS && op.Verb != KVDeleteCAS:
		return structs.Errorf(structs.Invalid, "%s of key %.64q would not compare its Index; use the verb cas or delete-cas, or leave Index out", op.Verb, op.Key)
	case op.Session != "" && op.Verb != KVLock && op.Verb != KVUnlock:
		return structs.Errorf(structs.Invalid, "%s of key %.64q would not look at its Session; use the verb lock, unlock or check-session, or leave Session out", op.Verb, op.Key)
	}
	return nil
}

// SessionID names one session.
type SessionID struct {
	ID string `codec:"id"`
}

// Normalize checks the ID.
func (s *SessionID) Normalize() error {
	if s.ID = structs.Fold(s.ID); !structs.IsUUID(s.ID) {
		return structs.Errorf(structs.Invalid, "invalid session %.64q: an ID is the UUID that its creation returned", s.ID)
	}
	return nil
}

// SessionQuery selects the sessions of one node, or all if Node is "".
type SessionQuery struct {
	Node string
}
