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

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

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

// Code is the kind of a failure. Each front end maps it to its own statuses.
type Code string

// The kinds of failure.
const (
	Invalid     Code = "invalid"
	NotFound    Code = "not-found"
	Conflict    Code = "conflict"
	Denied      Code = "denied"
	Disabled    Code = "disabled"
	TooLarge    Code = "too-large"
	Overloaded  Code = "overloaded"
	Unavailable Code = "unavailable"
	Internal    Code = "internal"
	// NoneFree refuses a claim that no container could take.
	NoneFree Code = "none-free"
)

// Error is a failure that keeps its kind when it crosses the network.
type Error struct {
	Code    Code   `codec:"code"`
	Message string `codec:"message"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an Error of the given kind.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// CodeOf returns the kind of err: Internal if it has none, and "" for nil.
func CodeOf(err error) Code {
	if err == nil {
		return ""
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	if _, ok := errors.AsType[*FieldError](err); ok {
		return Invalid
	}
	return Internal
}

// AsError flattens err for storage or the wire, and keeps nil as nil.
func AsError(err error) *Error {
	if err == nil {
		return nil
	}
	return &Error{Code: CodeOf(err), Message: err.Error()}
}

// FieldError refuses one setting of a workload. Path uses the names of the
// workload file, such as check, up, port, so that a caller can point at it.
type FieldError struct {
	Path    []string
	Message string
}

func (e *FieldError) Error() string { return strings.Join(e.Path, ".") + ": " + e.Message }

// FieldPath leads to a setting, by the names of the workload file.
type FieldPath []string

// Refuse returns a FieldError about the setting.
func (f FieldPath) Refuse(format string, args ...any) error {
	return &FieldError{Path: f, Message: fmt.Sprintf(format, args...)}
}

// Wrap makes a refusal of a block's setting one of the file's.
func (f FieldPath) Wrap(err error) error {
	if inner, ok := errors.AsType[*FieldError](err); ok {
		return &FieldError{Path: slices.Concat(f, inner.Path), Message: inner.Message}
	}
	return err
}
