package structs

import "slices"

// Limits of the key-value store.
const (
	MaxKeyBytes   = 4096
	MaxValueBytes = 512 << 10
)

// KVEntry is one key and its value.
type KVEntry struct {
	LockIndex uint64 `codec:"lock_index,omitempty"`
	Key       string `codec:"key"`
	Flags     uint64 `codec:"flags,omitempty"`
	Value     []byte `codec:"value,omitempty"`
	// Session is the holder of the key's lock, if it has one.
	Session string `codec:"session,omitempty" json:",omitempty"`
	RaftIndex
}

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
	op.Session = Fold(op.Session)
	switch {
	case !op.Verb.Writes() && !slices.Contains(readingVerbs, op.Verb):
		return Errorf(Invalid, "KV verb %.64q is not one of %q", op.Verb, slices.Concat(writingVerbs, readingVerbs))
	case op.Key == "" && op.Verb != KVDeleteTree && op.Verb != KVGetTree:
		return Errorf(Invalid, "Missing key name")
	case op.Session == "" && (op.Verb == KVLock || op.Verb == KVUnlock):
		return Errorf(Invalid, "missing session: name the one that should %s the key", op.Verb)
	case len(op.Key) > MaxKeyBytes:
		return Errorf(Invalid, "key is %d bytes long; the limit is %d", len(op.Key), MaxKeyBytes)
	case len(op.Value) > MaxValueBytes:
		return Errorf(TooLarge, "value of key %q is %d bytes long; the limit is %d", op.Key, len(op.Value), MaxValueBytes)
	}
	return nil
}

// KVQuery reads one key, or every key that starts with Key.
type KVQuery struct {
	Key    string
	Prefix bool
	// KeysOnly leaves the values out.
	KeysOnly bool
}

// CheckConditions refuses a write with a condition that its verb does not look at.
func (op *KVOp) CheckConditions() error {
	switch {
	case !op.Verb.Writes():
	case op.Index != 0 && op.Verb != KVCAS && op.Verb != KVDeleteCAS:
		return Errorf(Invalid, "%s of key %.64q would not compare its Index; use the verb cas or delete-cas, or leave Index out", op.Verb, op.Key)
	case op.Session != "" && op.Verb != KVLock && op.Verb != KVUnlock:
		return Errorf(Invalid, "%s of key %.64q would not look at its Session; use the verb lock, unlock or check-session, or leave Session out", op.Verb, op.Key)
	}
	return nil
}
