package structs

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
	RaftIndex
}

// KVVerb is what a KVOp does.
type KVVerb string

// The verbs. The two that check-and-set compare KVOp.Index with the key's ModifyIndex.
const (
	KVSet        KVVerb = "set"
	KVCAS        KVVerb = "cas"
	KVDelete     KVVerb = "delete"
	KVDeleteCAS  KVVerb = "delete-cas"
	KVDeleteTree KVVerb = "delete-tree"
)

// KVOp is one write to the key-value store.
type KVOp struct {
	Verb  KVVerb `codec:"verb"`
	Key   string `codec:"key,omitempty"`
	Value []byte `codec:"value,omitempty"`
	Flags uint64 `codec:"flags,omitempty"`
	Index uint64 `codec:"index,omitempty"`
}

// Normalize checks the operation.
func (op *KVOp) Normalize() error {
	switch op.Verb {
	case KVSet, KVCAS, KVDelete, KVDeleteCAS, KVDeleteTree:
	default:
		return Errorf(Invalid, "%q is not a KV verb", op.Verb)
	}
	switch {
	case op.Key == "" && op.Verb != KVDeleteTree:
		return Errorf(Invalid, "Missing key name")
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
