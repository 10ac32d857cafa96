package api

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/muster-cluster/muster/structs/wire"
)

// Precondition is what must hold for a key to be written. At most one field may be set.
type Precondition struct {
	// Index is the ModifyIndex that the key must have. With 0, it must not exist.
	Index *uint64
	// Acquire and Release name the session that takes the key's lock, or gives it up.
	Acquire, Release string
}

func (c Precondition) values() url.Values {
	values := url.Values{}
	if c.Index != nil {
		values.Set("cas", strconv.FormatUint(*c.Index, 10))
	}
	setText(values, "acquire", c.Acquire)
	setText(values, "release", c.Release)
	return values
}

func setText(values url.Values, name, text string) {
	if text != "" {
		values.Set(name, text)
	}
}

func keyRequest(method, key string, values url.Values) request {
	return request{method: method, path: "/v1/kv/", name: key, query: values}
}

// readKeys gives an empty list, with its index, where the agent answers 404.
func readKeys[T any](ctx context.Context, c *Client, key string, values url.Values) ([]T, uint64, error) {
	list, index, err := call[[]T](ctx, c, keyRequest(http.MethodGet, key, values))
	if CodeOf(err) == NotFound && index > 0 {
		return []T{}, index, nil
	}
	return list, index, err
}

// Key returns an entry, or nil if there is none.
func (c *Client) Key(ctx context.Context, key string, q Query) (*Entry, uint64, error) {
	entries, index, err := readKeys[*Entry](ctx, c, key, q.values())
	if len(entries) == 0 {
		return nil, index, err
	}
	return entries[0], index, nil
}

// Tree returns the entries whose keys start with prefix, in order.
func (c *Client) Tree(ctx context.Context, prefix string, q Query) ([]Entry, uint64, error) {
	values := q.values()
	setIf(values, "recurse", true)
	return readKeys[Entry](ctx, c, prefix, values)
}

// Keys lists the keys that start with prefix, each cut after the next separator unless that is "".
func (c *Client) Keys(ctx context.Context, prefix, separator string, q Query) ([]string, uint64, error) {
	values := q.values()
	setIf(values, "keys", true)
	setText(values, "separator", separator)
	return readKeys[string](ctx, c, prefix, values)
}

// PutKey writes an entry's value and flags, and reports whether the condition held.
func (c *Client) PutKey(ctx context.Context, entry Entry, condition Precondition) (bool, error) {
	r := keyRequest(http.MethodPut, entry.Key, condition.values())
	r.body = entry.Value
	r.query.Set("flags", strconv.FormatUint(entry.Flags, 10))
	done, _, err := call[bool](ctx, c, r)
	return done, err
}

// DeleteKey reports false if index is set and the key exists with another ModifyIndex.
func (c *Client) DeleteKey(ctx context.Context, key string, index *uint64) (bool, error) {
	done, _, err := call[bool](ctx, c, keyRequest(http.MethodDelete, key, Precondition{Index: index}.values()))
	return done, err
}

// DeleteTree deletes every key that starts with prefix.
func (c *Client) DeleteTree(ctx context.Context, prefix string) error {
	_, _, err := c.do(ctx, keyRequest(http.MethodDelete, prefix, url.Values{"recurse": {""}}))
	return err
}

// SessionSpec describes a session on the agent's node.
type SessionSpec struct {
	Name string
	// TTL is the least time for which it lasts without renewal, or 0 for ever.
	TTL time.Duration
	// LockDelay is how long its keys cannot be acquired if it ends while it holds them.
	LockDelay time.Duration
	// NodeChecks end it by turning critical. "serfHealth" does so when the node fails.
	NodeChecks []string
	// DeleteKeys has its keys deleted when it ends, rather than released.
	DeleteKeys bool
}

// CreateSession returns the new session's ID.
func (c *Client) CreateSession(ctx context.Context, spec SessionSpec) (string, error) {
	body := struct {
		Name, TTL, LockDelay, Behavior string
		NodeChecks                     []string
	}{spec.Name, spec.TTL.String(), spec.LockDelay.String(), "release", append([]string{}, spec.NodeChecks...)}
	if spec.DeleteKeys {
		body.Behavior = "delete"
	}
	created, err := put[struct{ ID string }](ctx, c, "/v1/session/create", body)
	return created.ID, err
}

// RenewSession starts a session's TTL again. It fails with NotFound if the session has ended.
func (c *Client) RenewSession(ctx context.Context, id string) error {
	return c.act(ctx, http.MethodPut, "/v1/session/renew/"+id, nil)
}

// DestroySession ends a session, if it has not ended.
func (c *Client) DestroySession(ctx context.Context, id string) error {
	return c.act(ctx, http.MethodPut, "/v1/session/destroy/"+id, nil)
}

// KeyChange writes an entry's value and flags, or deletes it, if the key has
// the entry's ModifyIndex, which is 0 for none. To delete a missing key does nothing.
type KeyChange struct {
	Entry
	Delete bool
}

// keyOpBytes is more than the JSON of an operation takes besides its key and value.
const keyOpBytes = 128

// FitTransaction returns how many of the changes, from the first on, one transaction
// can hold. That is 0 if the first has a value too large for any.
func FitTransaction(changes []KeyChange) (count int) {
	room := wire.MaxTxnBytes
	for _, change := range changes[:min(len(changes), wire.MaxTxnOps)] {
		key, _ := json.Marshal(change.Key) // a string cannot fail
		if room -= keyOpBytes + len(key) + base64.StdEncoding.EncodedLen(len(change.Value)); room < 0 {
			break
		}
		count++
	}
	return count
}

// ChangeKeys makes all of the changes at one index, or fails with Conflict and
// makes none. It returns the entries that it wrote, without their values.
func (c *Client) ChangeKeys(ctx context.Context, changes []KeyChange) (written []Entry, _ error) {
	ops := make([]struct{ KV wire.KVOp }, len(changes))
	for i, change := range changes {
		ops[i].KV = wire.KVOp{Verb: wire.KVCAS, Key: change.Key, Value: change.Value, Flags: change.Flags, Index: change.ModifyIndex}
		if change.Delete {
			ops[i].KV.Verb = wire.KVDeleteCAS
		}
	}
	results, err := transact(ctx, c, ops, Conflict)
	for _, result := range results {
		written = append(written, result.KV)
	}
	return written, err
}

type txnResult struct {
	KV      Entry
	Node    *NodeEntry
	Service *ServiceEntry
}

// transact gives its error the code failed if the transaction is rolled back.
func transact[Op any](ctx context.Context, c *Client, ops []Op, failed Code) ([]txnResult, error) {
	body, err := json.Marshal(ops)
	if err != nil {
		return nil, err
	}
	resp, err := c.open(ctx, request{method: http.MethodPut, path: "/v1/txn"}, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusConflict {
		resp.StatusCode = http.StatusOK // its body is an outcome too
	}
	var outcome struct {
		Results []txnResult
		Errors  []struct{ What string }
	}
	if body, _, err = c.finish(ctx, resp); err == nil {
		err = json.Unmarshal(body, &outcome)
	}
	if len(outcome.Errors) > 0 {
		return nil, &Error{Code: failed, Message: outcome.Errors[0].What}
	}
	return outcome.Results, err
}
