package structs

// KVEntry is a key and its value.
type KVEntry struct {
	LockIndex uint64 `codec:"lock_index,omitempty"`
	Key       string `codec:"key"`
	Flags     uint64 `codec:"flags,omitempty"`
	Value     []byte `codec:"value,omitempty"`
	// Session holds the key's lock, if it is set. LockIndex counts the holders.
	Session string `codec:"session,omitempty" json:",omitempty"`
	RaftIndex
}
