package structs

import (
	"errors"
	"fmt"
	"strings"
)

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
