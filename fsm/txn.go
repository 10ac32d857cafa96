package fsm

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

var errRollBack = errors.New("an operation failed")

// ApplyTxn makes all of a transaction's operations or none. The outcome says which.
var ApplyTxn = newCommand(73, "apply a transaction", 1, func(tx *tx, txn *wire.Txn) (wire.TxnOutcome, error) {
	return runTxn(tx, txn), nil
})

// ReadTxn answers a transaction that does not write.
func (s *State) ReadTxn(txn *wire.Txn) wire.TxnOutcome {
	if txn.Writes() {
		return wire.TxnOutcome{Errors: []wire.TxnError{{What: "a transaction that writes was sent as a read"}}}
	}
	return runTxn(&tx{State: s}, txn)
}

// runTxn goes on after a failure, so that the caller learns of all of them.
func runTxn(tx *tx, txn *wire.Txn) (outcome wire.TxnOutcome) {
	err := tx.atomically(func() error {
		size := 0
		for i, op := range txn.Ops {
			results, err := runOp(tx, op)
			if outcome.Results = append(outcome.Results, results...); err != nil {
				outcome.Errors = append(outcome.Errors, wire.TxnError{OpIndex: i, What: err.Error()})
			}
			for _, result := range results {
				size += result.Size()
			}
			if size > wire.MaxTxnResultBytes {
				outcome.Errors = append(outcome.Errors, wire.TxnError{OpIndex: i, What: fmt.Sprintf(
					"the results so far take %d bytes, and the limit is %d; read less at once, or outside a transaction", size, wire.MaxTxnResultBytes)})
				break
			}
		}
		if len(outcome.Errors) > 0 {
			return errRollBack
		}
		return nil
	})
	if err != nil {
		outcome.Results = nil
	}
	return outcome
}

func runOp(tx *tx, op wire.TxnOp) (results []wire.TxnResult, err error) {
	var result wire.TxnResult
	switch {
	case op.KV != nil && op.KV.Verb == wire.KVGetTree:
		for entry := range kv.scan(tx.State, op.KV.Key) {
			results = append(results, wire.TxnResult{KV: entry})
		}
		return results, nil
	case op.KV != nil:
		if err = applyKeyOp(tx, op.KV); err == nil {
			result.KV = kv.get(tx.State, op.KV.Key)
		}
		if op.KV.Verb == wire.KVGetOrEmpty {
			result.KV = cmp.Or(result.KV, &structs.KVEntry{Key: op.KV.Key})
		} else if result.KV != nil && op.KV.Verb != wire.KVGet {
			result.KV = new(*result.KV)
			result.KV.Value = nil
		}
	case op.Node != nil:
		result.Node, err = nodeAccess(tx, &op.Node.Record).run(op.Node.Verb)
	case op.Service != nil:
		result.Service, err = serviceAccess(tx, &op.Service.Record).run(op.Service.Verb)
	case op.Check != nil:
		result.Check, err = checkAccess(tx, &op.Check.Record).run(op.Check.Verb)
	}
	if err != nil || result == (wire.TxnResult{}) {
		return nil, err
	}
	return []wire.TxnResult{result}, nil
}
