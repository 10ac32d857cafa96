package fsm

import "github.com/muster-cluster/muster/structs"

var kv = newTable("kv", func(e *structs.KVEntry) string { return e.Key }, nil)

// ApplyKV makes one write to the key-value store, and reports false if a check-and-set lost.
var ApplyKV = newCommand(2, "write a key", 1, func(tx *tx, op *structs.KVOp) (bool, error) {
	current := kv.get(tx.State, op.Key)
	var currentIndex uint64
	if current != nil {
		currentIndex = current.ModifyIndex
	}
	switch op.Verb {
	case structs.KVSet, structs.KVCAS:
		if op.Verb == structs.KVCAS && op.Index != currentIndex {
			return false, nil
		}
		putKey(tx, &structs.KVEntry{Key: op.Key, Value: op.Value, Flags: op.Flags})
	case structs.KVDelete, structs.KVDeleteCAS:
		if op.Verb == structs.KVDeleteCAS && current != nil && op.Index != currentIndex {
			return false, nil
		}
		removeKey(tx, current)
	case structs.KVDeleteTree:
		for _, entry := range kv.list(tx.State, op.Key) {
			removeKey(tx, entry)
		}
	}
	return true, nil
})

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
