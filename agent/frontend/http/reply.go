package httpapi

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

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
	if !c.isConsuls { // Consul's clients send bodies that mean nothing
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
	structs.NoneFree:   http.StatusTooManyRequests,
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
	if w.Header().Set("X-Muster-Error", string(code)); code == structs.Overloaded || code == structs.NoneFree {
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
func each[T, V any](list []T, convert func(T) V) []V { return orEmpty(structs.Each(list, convert)) }

// partBytes is where content begins another part.
const partBytes = 256 << 10

// content is a body in parts, since one slice would be copied again and again as it grew.
type content [][]byte

func (c *content) Write(data []byte) (int, error) {
	if last := len(*c) - 1; last >= 0 && len((*c)[last])+len(data) <= partBytes {
		(*c)[last] = append((*c)[last], data...)
	} else if len(data) > 0 {
		*c = append(*c, bytes.Clone(data))
	}
	return len(data), nil
}

func (c content) size() (bytes int) {
	for _, part := range c {
		bytes += len(part)
	}
	return bytes
}

// jsonOf encodes a value. Only a pretty one ends in a line break, since clients compare a write's answer with "true".
func jsonOf[T any](value T, pretty bool) (content, error) {
	if !pretty {
		data, err := json.Marshal(value)
		return content{data}, err
	}
	data, err := json.MarshalIndent(value, "", indent)
	return content{append(data, '\n')}, err
}

const indent = "    "

// jsonOfList gives the same bytes as jsonOf, and never holds more than one item's twice.
func jsonOfList[T any](items []T, pretty bool) (body content, _ error) {
	if len(items) == 0 {
		return jsonOf(items, pretty)
	}
	var item bytes.Buffer
	encoder, before, between, after := json.NewEncoder(&item), "[", ",", "]"
	if pretty {
		encoder.SetIndent(indent, indent)
		before, between, after = "[\n"+indent, ",\n"+indent, "\n]\n"
	}
	for i := range items {
		item.Reset()
		item.WriteString(before)
		if err := encoder.Encode(&items[i]); err != nil {
			return nil, err
		}
		_, _ = body.Write(item.Bytes()[:item.Len()-1]) // it cannot fail
		before = between
	}
	_, _ = body.Write([]byte(after))
	return body, nil
}

// minGzipBytes is about what fits in one packet anyway.
const minGzipBytes = 1400

var compressors = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // it fails only for an unknown level
	return w
}}

// send compresses a reply if the caller takes that and it is worth it.
func (c *call) send(r *reply) {
	size := r.body.size()
	if size < minGzipBytes {
		r.send(c.w)
		return
	}
	defer c.Room.Track(&r.body[0][0], size, func() { _ = http.NewResponseController(c.w).SetWriteDeadline(time.Now()) })() // it fails only on a closed connection
	body, header := r.body, c.w.Header()
	header["Vary"] = []string{"Accept-Encoding"}
	if acceptsGzip(c.r.Header.Get("Accept-Encoding")) {
		body, header["Content-Encoding"] = r.compressed(), []string{"gzip"}
	}
	r.sendAs(c.w, body)
}

// mostBytes leaves room for the compressed copy, which is made after the cache has counted the reply.
func (r *reply) mostBytes() int {
	size := r.body.size()
	if size < minGzipBytes {
		return size
	}
	return 2*size + size/1024 + 64 // what does not compress grows a little
}

func (r *reply) compressed() content {
	r.gzipOnce.Do(func() {
		w := compressors.Get().(*gzip.Writer)
		defer compressors.Put(w)
		w.Reset(&r.gzipped)
		for _, part := range r.body {
			_, _ = w.Write(part) // content cannot fail
		}
		_ = w.Close()
		w.Reset(nil) // or the pool would keep the reply
	})
	return r.gzipped
}

func acceptsGzip(accepted string) bool {
	for item := range strings.SplitSeq(accepted, ",") {
		if coding, weight, _ := strings.Cut(item, ";"); strings.EqualFold(strings.TrimSpace(coding), "gzip") {
			q, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(weight), "q="), 64)
			return err != nil || q > 0
		}
	}
	return false
}
