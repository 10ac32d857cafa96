package wire

// Saving creates a policy, a role or a token, or replaces the one with its ID.
type Saving[T any] struct {
	Record T    `codec:"record"`
	Create bool `codec:"create,omitempty"`
	// Expect, if set, is the ModifyIndex that the record must have. Zero means that it must not exist.
	Expect *uint64 `codec:"expect,omitempty"`
}

// Normalize checks the record.
func (s *Saving[T]) Normalize() error {
	return any(&s.Record).(interface{ Normalize() error }).Normalize()
}
