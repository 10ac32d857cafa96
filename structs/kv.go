package structs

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
