package wire

import (
	"cmp"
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

// Limits of a transaction.
const (
	MaxTxnOps   = 128
	MaxTxnBytes = 512 << 10
	// MaxTxnResultBytes bounds the results, which every server keeps in case the transaction is repeated.
	MaxTxnResultBytes = 16 << 20
)

// Txn is a list of operations that succeed or fail together, at one index.
type Txn struct {
	Ops []TxnOp `codec:"ops"`
}

// TxnOp has just one of its fields set.
type TxnOp struct {
	KV      *KVOp                           `codec:"kv,omitempty"`
	Node    *CatalogOp[structs.Node]        `codec:"node,omitempty"`
	Service *CatalogOp[structs.NodeService] `codec:"service,omitempty"`
	Check   *CatalogOp[structs.HealthCheck] `codec:"check,omitempty"`
}

// CatalogOp is an operation on a node, a service or a check. Its verbs are those of
// a key that make sense for it, and those that check-and-set compare Record's ModifyIndex.
type CatalogOp[T any] struct {
	Verb   KVVerb `codec:"verb"`
	Record T      `codec:"record"`
}

var catalogVerbs = []KVVerb{KVGet, KVSet, KVCAS, KVDelete, KVDeleteCAS}

// Stores reports whether the operation writes its record, and does not only name one.
func (op *CatalogOp[T]) Stores() bool { return op.Verb == KVSet || op.Verb == KVCAS }

// Verb returns what the operation does, or "" if it is empty.
func (op TxnOp) Verb() KVVerb {
	switch {
	case op.KV != nil:
		return op.KV.Verb
	case op.Node != nil:
		return op.Node.Verb
	case op.Service != nil:
		return op.Service.Verb
	case op.Check != nil:
		return op.Check.Verb
	}
	return ""
}

func (op TxnOp) normalize() error {
	switch {
	case op.KV != nil:
		return op.KV.Normalize()
	case !slices.Contains(catalogVerbs, op.Verb()):
		return structs.Errorf(structs.Invalid, "verb %.64q is not one of %q", op.Verb(), catalogVerbs)
	case op.Node != nil:
		if node := &op.Node.Record; op.Node.Verb != KVGet || node.ID == "" {
			return node.Normalize()
		}
		return nil // its ID is enough to find it
	case op.Service != nil:
		service := &op.Service.Record
		if service.ID = cmp.Or(service.ID, service.Service); op.Service.Stores() {
			return cmp.Or(structs.ValidateName("node", service.Node), service.Normalize(), validateOwner(service.Owner))
		}
		return cmp.Or(structs.ValidateName("node", service.Node), structs.ValidateName("service ID", service.ID))
	}
	check := &op.Check.Record
	return cmp.Or(structs.ValidateName("node", check.Node), check.Normalize(), validateOwner(check.Owner))
}

// Writes reports whether any operation may change the state.
func (t *Txn) Writes() bool {
	return slices.ContainsFunc(t.Ops, func(op TxnOp) bool { return op.Verb().Writes() })
}

// Faults fills in the defaults, and lists the operations that no state could accept.
func (t *Txn) Faults() (faults []TxnError) {
	for i, op := range t.Ops {
		if err := op.normalize(); err != nil {
			faults = append(faults, TxnError{OpIndex: i, What: err.Error()})
		}
	}
	return faults
}

// Normalize fills in the defaults and checks the result.
func (t *Txn) Normalize() error {
	if len(t.Ops) > MaxTxnOps {
		return structs.Errorf(structs.TooLarge, "Transaction contains too many operations (%d > %d); send it in parts", len(t.Ops), MaxTxnOps)
	}
	if faults := t.Faults(); len(faults) > 0 {
		return structs.Errorf(structs.Invalid, "operation %d: %s", faults[0].OpIndex, faults[0].What)
	}
	return nil
}

// TxnOutcome has Results if all of a transaction succeeded, and otherwise Errors.
type TxnOutcome struct {
	Results []TxnResult `codec:"results,omitempty"`
	Errors  []TxnError  `codec:"errors,omitempty"`
}

// TxnResult is one record that an operation read or wrote.
type TxnResult struct {
	KV      *structs.KVEntry     `codec:"kv,omitempty" json:",omitempty"`
	Node    *structs.Node        `codec:"node,omitempty" json:",omitempty"`
	Service *structs.NodeService `codec:"service,omitempty" json:",omitempty"`
	Check   *structs.HealthCheck `codec:"check,omitempty" json:",omitempty"`
}

// Size returns about how many bytes the result takes.
func (r TxnResult) Size() int {
	const fixedFields = 128
	if r.KV != nil {
		return len(r.KV.Key) + len(r.KV.Value) + fixedFields
	}
	encoded, _ := structs.Stored.Marshal(&r) // it has been stored
	return len(encoded)
}

// TxnError is why one operation failed.
type TxnError struct {
	OpIndex int    `codec:"op"`
	What    string `codec:"what"`
}
