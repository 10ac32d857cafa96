// Package api is the Go client of a muster agent. It covers muster's own routes and
// the part of Consul's that the command line uses; Consul's own client works too.
package api

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/muster-cluster/muster/structs"
)

const (
	maxReplyBytes = 1 << 30
	idleConns     = 256
)

// Client calls one agent. It is safe for concurrent use.
type Client struct {
	base   *url.URL
	http   *http.Client
	header http.Header
}

// New returns a client. It does not contact the agent.
func New(cfg Config) (*Client, error) {
	base, badAddress := cfg.baseURL()
	token, badToken := cfg.Secret()
	verify, badCA := cfg.TLS()
	if err := cmp.Or(badAddress, badToken, badCA); err != nil {
		return nil, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = idleConns, idleConns
	transport.TLSClientConfig = verify
	c := &Client{base: base, http: &http.Client{Transport: transport}, header: http.Header{}}
	c.header.Set("X-Consul-Token", token)
	c.header.Set("X-Muster-User", cfg.User)
	// The token would follow a redirection to another host.
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return c, nil
}

// Close ends the client's idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Query shapes a read. The zero value asks the leader, and does not block.
type Query struct {
	// Index, if set, holds the read until the result's index is greater or Wait is over.
	Index uint64
	Wait  time.Duration
	// Stale lets any server answer. Consistent has the leader confirm first that it still is one.
	Stale, Consistent bool
}

func (q Query) values() url.Values {
	values := url.Values{}
	if q.Index > 0 {
		values.Set("index", strconv.FormatUint(q.Index, 10))
	}
	if q.Wait > 0 {
		values.Set("wait", q.Wait.String())
	}
	setIf(values, "stale", q.Stale)
	setIf(values, "consistent", q.Consistent)
	return values
}

// setGiven sets those of the parameters that are not empty.
func setGiven(values url.Values, parameters map[string]string) {
	for name, value := range parameters {
		if value != "" {
			values.Set(name, value)
		}
	}
}

func setIf(values url.Values, name string, on bool) {
	if on {
		values.Set(name, "")
	}
}

type request struct {
	method, path string
	// name follows path. It may hold what would be cleaned out of a path, such as "//" and "..".
	name  string
	query url.Values
	body  []byte
}

// do returns the reply's body and index. A failed read may have an index too.
func (c *Client) do(ctx context.Context, r request) ([]byte, uint64, error) {
	resp, err := c.open(ctx, r, bytes.NewReader(r.body))
	if err != nil {
		return nil, 0, err
	}
	defer resp.Body.Close()
	return c.finish(ctx, resp)
}

// open sends a request with a body of any length. The caller closes the reply's.
func (c *Client) open(ctx context.Context, r request, body io.Reader) (*http.Response, error) {
	target := *c.base
	target.Path, target.RawQuery = strings.TrimSuffix(target.Path, "/")+r.path, r.query.Encode()
	if r.name != "" {
		target.RawPath = target.EscapedPath() + strings.ReplaceAll(url.PathEscape(r.name), ".", "%2E")
		target.Path += r.name
	}
	req, err := http.NewRequestWithContext(ctx, r.method, target.String(), body)
	if err != nil {
		return nil, err
	}
	req.Header = c.header.Clone()
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, c.unreachable(ctx, errors.Unwrap(err))
	}
	return resp, nil
}

func (c *Client) finish(ctx context.Context, resp *http.Response) ([]byte, uint64, error) {
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxReplyBytes))
	if err != nil {
		return nil, 0, c.unreachable(ctx, err)
	}
	index, _ := strconv.ParseUint(resp.Header.Get("X-Consul-Index"), 10, 64) // absent is 0
	if resp.StatusCode != http.StatusOK {
		return nil, index, errorOf(resp, body)
	}
	return body, index, nil
}

func (c *Client) unreachable(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](cause); untrusted {
		return &Error{Code: Denied, Message: fmt.Sprintf("the agent at %s cannot be verified (%v); set MUSTER_CACERT to the cluster's ca.pem", c.base.Host, cause)}
	}
	return &Error{Code: Unreachable, Message: fmt.Sprintf(
		"no agent answers at %s (%v); start one, or name another with -http-addr or MUSTER_HTTP_ADDR", c.base.Host, cause)}
}

func call[Out any](ctx context.Context, c *Client, r request) (out Out, _ uint64, _ error) {
	body, index, err := c.do(ctx, r)
	if err != nil {
		return out, index, err
	}
	if err := json.Unmarshal(body, &out); err != nil {
		return out, index, fmt.Errorf("the reply of %s to %s is not an agent's: %w", c.base.Host, r.path, err)
	}
	return out, index, nil
}

func get[Out any](ctx context.Context, c *Client, path string, query url.Values) (Out, uint64, error) {
	return call[Out](ctx, c, request{method: http.MethodGet, path: path, query: query})
}

func put[Out, In any](ctx context.Context, c *Client, path string, in In) (out Out, _ error) {
	body, err := json.Marshal(in)
	if err == nil {
		out, _, err = call[Out](ctx, c, request{method: http.MethodPut, path: path, body: body})
	}
	return out, err
}

// act makes a request whose reply says nothing.
func (c *Client) act(ctx context.Context, method, path string, query url.Values) error {
	_, _, err := c.do(ctx, request{method: method, path: path, query: query})
	return err
}

// Strict returns a client that fails with the code Denied where c would return a list
// with the entries left out that the token may not read. The two share their connections.
func (c *Client) Strict() *Client {
	strict := &Client{base: c.base, http: new(*c.http), header: c.header.Clone()}
	strict.http.Transport = refuseFiltered{c.http.Transport}
	// Only a caller with a token is told of filtering, and this one has the rights of none.
	strict.header.Set("X-Consul-Token", cmp.Or(c.header.Get("X-Consul-Token"), structs.AnonymousSecret))
	return strict
}

type refuseFiltered struct{ http.RoundTripper }

func (t refuseFiltered) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.RoundTripper.RoundTrip(req)
	if err == nil && resp.Header.Get("X-Consul-Results-Filtered-By-ACLs") == "true" {
		resp.Body.Close()
		resp.StatusCode = http.StatusForbidden
		resp.Header.Set("X-Muster-Error", string(Denied))
		resp.Body = io.NopCloser(strings.NewReader("Permission denied: the token may not read all of " + req.URL.Path + "; give it the rights that it lacks"))
	}
	return resp, err
}

// Code is the kind of a failure.
type Code string

// The kinds of failure. The last four may pass if the call is made again.
const (
	Invalid  Code = "invalid"
	NotFound Code = "not-found"
	Conflict Code = "conflict"
	Denied   Code = "denied"
	// Disabled means that the call needs a cluster with keys.
	Disabled Code = "disabled"
	TooLarge Code = "too-large"
	Internal Code = "internal"
	// NoneFree means that no container could take a claim. A cluster that is not yet upgraded says Overloaded.
	NoneFree Code = "none-free"
	// Overloaded means that the call was turned away because of load, and changed nothing.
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
	return code == NoneFree || code == Overloaded || code == Unavailable || code == Unreachable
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
