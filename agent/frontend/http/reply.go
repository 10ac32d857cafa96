package httpapi

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

// reply is an encoded answer, which may be shared by many requests.
type reply struct {
	status      int
	contentType string
	body        content
	// failure is set on a read's answer that is an error. A missing key or application is none: it can be waited for.
	failure structs.Code
	// gzipped is made for the first request that takes it.
	gzipOnce sync.Once
	gzipped  content
}

var notFound = &reply{status: http.StatusNotFound}

func jsonReply[T any](value T, pretty bool) (*reply, error) { return asJSON(jsonOf(value, pretty)) }

// listReply is jsonReply for a list that may be long.
func listReply[T any](items []T, pretty bool) (*reply, error) {
	return asJSON(jsonOfList(items, pretty))
}

func asJSON(body content, err error) (*reply, error) {
	if err != nil {
		return nil, err
	}
	return &reply{status: http.StatusOK, contentType: "application/json", body: body}, nil
}

func textReply(status int, text string) *reply {
	return &reply{status: status, contentType: "text/plain; charset=utf-8", body: content{[]byte(text)}}
}

func (r *reply) send(w http.ResponseWriter) { r.sendAs(w, r.body) }

func (r *reply) sendAs(w http.ResponseWriter, body content) {
	header := w.Header()
	if r.contentType != "" {
		header["Content-Type"] = []string{r.contentType}
		header["X-Content-Type-Options"] = []string{"nosniff"}
	}
	header["Content-Length"] = []string{strconv.Itoa(body.size())}
	w.WriteHeader(r.status)
	for _, part := range body {
		if _, err := w.Write(part); err != nil {
			return // the caller has gone, so there is nobody to tell
		}
	}
}

// answer sends a value as JSON.
func answer[T any](c *call, value T) error {
	r, err := jsonReply(value, c.has("pretty"))
	if err == nil {
		c.send(r)
	}
	return err
}

// write makes a write, unless the request was bad, and sends its result. One with no result answers true.
func write[Q, R any](c *call, method rpc.Write[Q, R], q *Q) error {
	if !consulRoute.MatchString(c.r.Pattern) { // Consul's clients send bodies that mean nothing
		c.refuseBody()
	}
	if c.err != nil {
		return c.err
	}
	result, err := method.Call(c.ctx, c.Client, q)
	if err != nil {
		return err
	}
	if _, none := any(result).(structs.None); none {
		return answer(c, true)
	}
	return answer(c, result)
}

// statuses gives 500 for a missing leader, which is what Consul's clients retry on.
var statuses = map[structs.Code]int{
	structs.Invalid:    http.StatusBadRequest,
	structs.Denied:     http.StatusForbidden,
	structs.Disabled:   http.StatusUnauthorized,
	structs.NotFound:   http.StatusNotFound,
	structs.Conflict:   http.StatusConflict,
	structs.TooLarge:   http.StatusRequestEntityTooLarge,
	structs.Overloaded: http.StatusTooManyRequests,
}

// refusal is a failure with a status other than that of its kind.
type refusal struct {
	error
	status int
}

func (r refusal) Unwrap() error { return r.error }

// refusingWith500 gives what the servers refuse the status that it has in Consul, on the
// routes where clients depend on that. X-Muster-Error still tells its kind.
func refusingWith500(serve func(*call) error) func(*call) error {
	return func(c *call) error {
		err := serve(c)
		if code := structs.CodeOf(err); c.err == nil && (code == structs.Invalid || code == structs.Conflict) {
			return refusal{err, http.StatusInternalServerError}
		}
		return err
	}
}

func fail(w http.ResponseWriter, err error) {
	if errors.Is(err, context.Canceled) {
		err = structs.Errorf(structs.Unavailable, "the agent is stopping")
	}
	code := structs.CodeOf(err)
	if w.Header().Set("X-Muster-Error", string(code)); code == structs.Overloaded {
		w.Header().Set("Retry-After", retryAfter)
	}
	textReply(statusOf(err), err.Error()).send(w)
}

// retryAfter is in seconds.
const retryAfter = "1"

func statusOf(err error) int {
	special, _ := errors.AsType[refusal](err)
	return cmp.Or(special.status, statuses[structs.CodeOf(err)], http.StatusInternalServerError)
}

// orEmpty makes a list encode as [] rather than null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// each converts a list, and never returns nil.
func each[T, V any](list []T, convert func(T) V) []V {
	converted := make([]V, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}
