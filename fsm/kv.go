package fsm

import (
	"fmt"
	"slices"

	"github.com/muster-cluster/muster/structs"
)

var (
	kv          = newTable("kv", func(e *structs.KVEntry) string { return e.Key }, nil)
	kvBySession = kv.by(func(e *structs.KVEntry) string {
		if e.Session == "" {
			return ""
		}
		return join(e.Session, e.Key)
	})
)

// ApplyKV makes one write to the key-value store, and reports false if its condition did not hold.
var ApplyKV = newCommand(2, "write a key", 1, func(tx *tx, op *structs.KVOp) (bool, error) {
	err := applyKeyOp(tx, op)
	if structs.CodeOf(err) == structs.Conflict {
		return false, nil
	}
	return err == nil, err
})

// applyKeyOp returns a Conflict, having changed nothing, if the operation's condition does not hold.
func applyKeyOp(tx *tx, op *structs.KVOp) error {
	stored := kv.get(tx.State, op.Key)
	var current structs.KVEntry
	if stored != nil {
		current = *stored
	}
	if err := checkKeyOp(tx, op, current); err != nil {
		return err
	}
	entry := &structs.KVEntry{Key: op.Key, Value: op.Value, Flags: op.Flags}
	switch op.Verb {
	case structs.KVSet, structs.KVCAS:
		entry.Session = current.Session // LockIndex starts again from 0, as in Consul
		putKey(tx, entry)
	case structs.KVLock:
		if entry.Session, entry.LockIndex = op.Session, current.LockIndex; current.Session == "" {
			entry.LockIndex++
		}
		putKey(tx, entry)
	case structs.KVUnlock:
		entry.LockIndex = current.LockIndex
		putKey(tx, entry)
	case structs.KVDelete, structs.KVDeleteCAS:
		removeKey(tx, stored)
	case structs.KVDeleteTree:
		for _, entry := range kv.list(tx.State, op.Key) {
			removeKey(tx, entry)
		}
	}
	return nil
}

// checkKeyOp is given the zero entry for a key that does not exist.
func checkKeyOp(tx *tx, op *structs.KVOp, current structs.KVEntry) error {
	is := func(verbs ...structs.KVVerb) bool { return slices.Contains(verbs, op.Verb) }
	switch exists := current.Key != ""; {
	case !exists && is(structs.KVGet, structs.KVUnlock, structs.KVCheckIndex, structs.KVCheckSession):
		return structs.Errorf(structs.Conflict, "key %q doesn't exist", op.Key)
	case exists && is(structs.KVCheckNotExists):
		return structs.Errorf(structs.Conflict, "key %q exists", op.Key)
	case op.Index != current.ModifyIndex && (is(structs.KVCAS, structs.KVCheckIndex) || exists && is(structs.KVDeleteCAS)):
		return staleIndex(fmt.Sprintf("key %q", op.Key), op.Index, current.ModifyIndex)
	case op.Session != current.Session && is(structs.KVUnlock, structs.KVCheckSession):
		return structs.Errorf(structs.Conflict, "key %q is not held by session %.64q", op.Key, op.Session)
	case !is(structs.KVLock):
		return nil
	case tx.lockDelayLeft(op.Key) > 0:
		return structs.Errorf(structs.Conflict, "key %q cannot be locked for another %v, its last holder's lock delay", op.Key, tx.lockDelayLeft(op.Key))
	case tx.Session(op.Session) == nil:
		return structs.Errorf(structs.Invalid, "invalid session %.64q: it has ended or never was, so create another", op.Session)
	case current.Session != "" && current.Session != op.Session:
		return structs.Errorf(structs.Conflict, "failed to lock key %q, lock is already held", op.Key)
	}
	return nil
}

func putKey(tx *tx, entry *structs.KVEntry) {
	if kv.put(tx, entry) {
		topic := KeyTopic(entry.Key)
		marks.remove(tx, marks.get(tx.State, topic.key()))
		tx.touched = append(tx.touched, topic)
	}
}

func removeKey(tx *tx, entry *structs.KVEntry) {
	if entry != nil {
		kv.remove(tx, entry)
		tx.touch(KeyTopic(entry.Key))
	}
}

// KVTopic returns the topic of a query.
func KVTopic(q *structs.KVQuery) Topic {
	if q.Prefix {
		return PrefixTopic(q.Key)
	}
	return KeyTopic(q.Key)
}

// KV returns the entries that a query selects, in order of their keys.
func (s *State) KV(q *structs.KVQuery) []*structs.KVEntry {
	var entries []*structs.KVEntry
	if q.Prefix {
		entries = kv.list(s, q.Key)
	} else if entry := kv.get(s, q.Key); entry != nil {
		entries = append(entries, entry)
	}
	if q.KeysOnly {
		for i, entry := range entries {
			entries[i] = &structs.KVEntry{Key: entry.Key}
		}
	}
	return entries
}
