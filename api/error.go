package api

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"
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
	Disabled Code = "disabled"
	TooLarge Code = "too-large"
	Internal Code = "internal"
	// Overloaded means that the call was turned away and changed nothing: there was too much load, or nothing free to claim.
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
	// RetryAfter is how long the agent asks the caller to wait before it tries again, or 0.
	RetryAfter time.Duration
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
	seconds, _ := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16) // absent is 0
	e := &Error{
		Code: Code(resp.Header.Get("X-Muster-Error")), Message: cmp.Or(strings.TrimSpace(string(body)), resp.Status),
		RetryAfter: time.Duration(seconds) * time.Second,
	}
	switch {
	case e.Code == Invalid && strings.HasPrefix(e.Message, "Request decode failed: json: unknown field"): // this client misspells none
		e.Message += "; the agent is older than this program, so upgrade it, or ask another"
	case e.Code != "":
	case resp.StatusCode == http.StatusNotFound && resp.Header.Get("X-Consul-Index") != "": // Consul's answer for a missing key
		e.Code = NotFound
	case resp.StatusCode == http.StatusNotFound: // it must not pass for a deletion
		e.Code, e.Message = Internal, resp.Request.URL.Host+" does not serve "+resp.Request.URL.Path+"; check the address, and any proxy on the way: "+e.Message
	case resp.StatusCode == http.StatusRequestEntityTooLarge, resp.StatusCode == http.StatusRequestHeaderFieldsTooLarge:
		e.Code = TooLarge
	case resp.StatusCode == http.StatusTooManyRequests: // from a proxy
		e.Code, e.Message = Overloaded, "the request was turned away because of load, so try again later: "+e.Message
	default:
		e.Code = Internal
	}
	return e
}
