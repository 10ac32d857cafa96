// Package structs holds muster's one model: the records, their validation and
// their predicates. Other programs use package api.
//
// Records that come from the state store are shared between readers. Copy one
// before changing it, and replace its slices and maps rather than edit them.
//
// A field with a codec tag is stored in the Raft log or in snapshots, so its
// tag never changes.
package structs
