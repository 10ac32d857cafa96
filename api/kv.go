package api

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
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
