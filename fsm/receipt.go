package fsm

import (
	"cmp"
	"fmt"

	"github.com/muster-cluster/muster/structs"
)

// A write whose leader died may or may not be in the log. Receipts make it
// harmless to send again: the first entry with a CallID is applied, and later
// ones get its result. A caller's Floor frees the receipts it will not ask for,
// so there are about as many as there are writes in flight.

type caller struct {
	ID     string       `codec:"id"`
	Floor  uint64       `codec:"floor"`
	SeenAt structs.Time `codec:"seen_at"`
	structs.RaftIndex
}

type receipt struct {
	Caller   string         `codec:"caller"`
	Sequence uint64         `codec:"seq"`
	Value    []byte         `codec:"value,omitempty"`
	Error    *structs.Error `codec:"error,omitempty"`
	structs.RaftIndex
}

var (
	callers  = newTable("callers", func(c *caller) string { return c.ID }, nil)
	receipts = newTable("receipts", func(r *receipt) string { return join(r.Caller, sortable(r.Sequence)) }, nil)
)

// once calls apply unless the call has been applied before.
func once[Out any](tx *tx, call *structs.CallID, apply func() result[Out]) (result[Out], error) {
	if call == nil {
		return apply(), nil
	}
	known := cmp.Or(callers.get(tx.State, call.Caller), &caller{})
	floor := max(call.Floor, known.Floor)
	if call.Sequence < floor {
		return result[Out]{err: structs.Errorf(structs.Conflict, "the write arrived after its caller had given up on it")}, nil
	}
	key := join(call.Caller, sortable(call.Sequence))
	if first := receipts.get(tx.State, key); first != nil {
		if first.Error != nil {
			return result[Out]{err: first.Error}, nil
		}
		var r result[Out]
		err := structs.Wire.Unmarshal(first.Value, &r.value)
		return r, err
	}

	r := apply()
	value, err := structs.Stored.Marshal(&r.value)
	if err != nil {
		return r, fmt.Errorf("encode a result: %w", err)
	}
	// Nothing undoes or watches these rows, so they are stored without a record of the change.
	now := structs.RaftIndex{CreateIndex: tx.index, ModifyIndex: tx.index}
	seen := &caller{ID: call.Caller, Floor: floor, SeenAt: tx.now, RaftIndex: now}
	seen.CreateIndex = cmp.Or(known.CreateIndex, tx.index)
	callers.move(tx.State, "", call.Caller, seen)
	receipts.move(tx.State, "", key, &receipt{Caller: call.Caller, Sequence: call.Sequence, Value: value, Error: structs.AsError(r.err), RaftIndex: now})
	if floor > known.Floor {
		freeReceipts(tx, call.Caller, floor)
	}
	return r, nil
}

func freeReceipts(tx *tx, caller string, floor uint64) {
	var freed []string
	end := join(caller, sortable(floor))
	receipts.rows(tx.State).Ascend(under(caller), func(key string, _ *receipt) bool {
		if key < end {
			freed = append(freed, key)
		}
		return key < end
	})
	for _, key := range freed {
		receipts.move(tx.State, key, "", nil)
	}
}

func forgetCaller(tx *tx, c *caller) {
	for _, r := range receipts.list(tx.State, under(c.ID)) {
		receipts.remove(tx, r)
	}
	callers.remove(tx, c)
}
