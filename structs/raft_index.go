package structs

// RaftIndex tells which log entries created a record and last changed it. Every
// record embeds one, and only the state store sets it.
type RaftIndex struct {
	CreateIndex uint64 `codec:"ci,omitempty"`
	ModifyIndex uint64 `codec:"mi,omitempty"`
}

// Indexes gives the state store access to the embedded RaftIndex.
func (r *RaftIndex) Indexes() *RaftIndex { return r }
