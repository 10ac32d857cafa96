package api

import (
	"cmp"
	"errors"
	"net/http"
	"strings"
)

// Code is the kind of a failure.
type Code string

// The kinds of failure. The last three may pass if the call is made again.
const (
	Invalid  Code = "invalid"
	NotFound Code = "not-found"
	Conflict Code = "conflict"
	Denied   Code = "denied"
	// Disabled means that the call needs a cluster with keys.
	Disabled   Code = "disabled"
	TooLarge   Code = "too-large"
	Internal   Code = "internal"
	Overloaded Code = "overloaded"
	// Unavailable means that the agent could not reach the leader or a node.
	Unavailable Code = "unavailable"
	// Unreachable means that the agent itself did not answer.
	Unreachable Code = "unreachable"
)

// Error is a failed call.
type Error struct {
	Code    Code
	Message string
}

func (e *Error) Error() string { return e.Message }

// CodeOf returns the kind of err, or "" if it is not an *Error.
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return ""
}

// IsTemporary reports whether the same call may succeed later.
func IsTemporary(err error) bool {
	code := CodeOf(err)
	return code == Overloaded || code == Unavailable || code == Unreachable
}

func errorOf(resp *http.Response, body []byte) error {
	code := Internal
	if resp.StatusCode == http.StatusNotFound {
		code = NotFound
	}
	return &Error{Code: cmp.Or(Code(resp.Header.Get("X-Muster-Error")), code), Message: cmp.Or(strings.TrimSpace(string(body)), resp.Status)}
}
