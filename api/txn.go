package api

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"net/http"

	"github.com/muster-cluster/muster/structs/wire"
)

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
