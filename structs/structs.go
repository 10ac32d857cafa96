// Package structs holds the stored records, one file a noun, with their validation and
// their predicates. Messages between processes are in package wire, and summaries in
// package view. Other programs use package api.
//
// Records that come from the state store are shared between readers. Copy one
// before changing it, and replace its slices and maps rather than edit them.
//
// A field with a codec tag is stored in the Raft log or in snapshots, so its
// tag never changes.
package structs

// RaftIndex tells which log entries created a record and last changed it. Every
// record embeds one, and only the state store sets it.
type RaftIndex struct {
	CreateIndex uint64 `codec:"ci,omitempty"`
	ModifyIndex uint64 `codec:"mi,omitempty"`
}

// Indexes gives the state store access to the embedded RaftIndex.
func (r *RaftIndex) Indexes() *RaftIndex { return r }

// Named asks for one record by its name.
type Named struct {
	Name string `codec:"name"`
}

// None is the request or reply of a call that has nothing to say.
type None struct{}

// Each converts a list. An empty one becomes nil, which is how the store holds it.
func Each[From, To any](list []From, convert func(From) To) []To {
	if len(list) == 0 {
		return nil
	}
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

// FalseFirst compares two bools, for sorting.
func FalseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}
