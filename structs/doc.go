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
