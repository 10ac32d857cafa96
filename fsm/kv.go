package fsm

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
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
var ApplyKV = newCommand(2, "write a key", 1, func(tx *tx, op *wire.KVOp) (bool, error) {
	err := applyKeyOp(tx, op)
	if structs.CodeOf(err) == structs.Conflict {
		return false, nil
	}
	return err == nil, err
})

// applyKeyOp returns a Conflict, having changed nothing, if the operation's condition does not hold.
func applyKeyOp(tx *tx, op *wire.KVOp) error {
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
	case wire.KVSet, wire.KVCAS:
		entry.Session = current.Session // LockIndex starts again from 0, as in Consul
		putKey(tx, entry)
	case wire.KVLock:
		if entry.Session, entry.LockIndex = op.Session, current.LockIndex; current.Session == "" {
			entry.LockIndex++
		}
		putKey(tx, entry)
	case wire.KVUnlock:
		entry.LockIndex = current.LockIndex
		putKey(tx, entry)
	case wire.KVDelete, wire.KVDeleteCAS:
		removeKey(tx, stored)
	case wire.KVDeleteTree:
		for _, entry := range kv.list(tx.State, op.Key) {
			removeKey(tx, entry)
		}
	}
	return nil
}

// checkKeyOp is given the zero entry for a key that does not exist.
func checkKeyOp(tx *tx, op *wire.KVOp, current structs.KVEntry) error {
	is := func(verbs ...wire.KVVerb) bool { return slices.Contains(verbs, op.Verb) }
	switch exists := current.Key != ""; {
	case !exists && is(wire.KVGet, wire.KVUnlock, wire.KVCheckIndex, wire.KVCheckSession):
		return structs.Errorf(structs.Conflict, "key %q doesn't exist", op.Key)
	case exists && is(wire.KVCheckNotExists):
		return structs.Errorf(structs.Conflict, "key %q exists", op.Key)
	case op.Index != current.ModifyIndex && (is(wire.KVCAS, wire.KVCheckIndex) || exists && is(wire.KVDeleteCAS)):
		return staleIndex(fmt.Sprintf("key %q", op.Key), op.Index, current.ModifyIndex)
	case op.Session != current.Session && is(wire.KVUnlock, wire.KVCheckSession):
		return structs.Errorf(structs.Conflict, "key %q is not held by session %.64q", op.Key, op.Session)
	case !is(wire.KVLock):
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
		touchFolders(tx, entry.Key)
	}
}

func removeKey(tx *tx, entry *structs.KVEntry) {
	if entry != nil {
		kv.remove(tx, entry)
		tx.touch(KeyTopic(entry.Key))
		touchFolders(tx, entry.Key)
	}
}

// KVTopic returns the topic of a query.
func KVTopic(q *wire.KVQuery) Topic {
	if q.Prefix {
		return PrefixTopic(q.Key)
	}
	return KeyTopic(q.Key)
}

// KV returns the entries that a query selects, in order of their keys.
func (s *State) KV(q *wire.KVQuery) []*structs.KVEntry {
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

// ListKV is KV, but with a Separator it gives only the first key of each folder that the caller may
// read whole. Other folders come with all their keys, since the ACL filter must see each one.
func (s *State) ListKV(authz view.Authorizer, q *wire.KVQuery) (entries []*structs.KVEntry) {
	if q.Separator == "" || !q.Prefix || !q.KeysOnly {
		return s.KV(q)
	}
	var partlyHidden string
	kv.skipScan(s, q.Key, func(entry *structs.KVEntry) string {
		entries = append(entries, &structs.KVEntry{Key: entry.Key})
		path := cutAfter(entry.Key, q.Key, q.Separator)
		if path != "" && path != partlyHidden && authz.SeesKeysUnder(path) {
			return path
		}
		partlyHidden = path
		return ""
	})
	return entries
}

// lockDelay keeps a key from being acquired while the holder whose session ended
// may not know that yet. It is replicated, so it outlasts a change of leader.
type lockDelay struct {
	Key   string       `codec:"key"`
	Until structs.Time `codec:"until"`
	structs.RaftIndex
}

var (
	lockDelays      = newTable("lock delays", func(d *lockDelay) string { return d.Key }, nil)
	lockDelaysByEnd = lockDelays.by(func(d *lockDelay) string { return sortable(d.Until) + d.Key })
)

// delayLock removes up to two delays that are over for the one that it adds, so they cannot pile up.
func delayLock(tx *tx, key string, delay structs.Duration) {
	for range 2 {
		if oldest := lockDelaysByEnd.first(tx.State, ""); oldest != nil && oldest.Until <= tx.now {
			lockDelays.remove(tx, oldest)
		}
	}
	if delay > 0 {
		lockDelays.put(tx, &lockDelay{Key: key, Until: tx.now.Add(delay)})
	}
}

// lockDelayLeft is 0 if the key may be acquired.
func (tx *tx) lockDelayLeft(key string) structs.Duration {
	if d := lockDelays.get(tx.State, key); d != nil {
		return max(d.Until.Sub(tx.now), 0)
	}
	return 0
}

// maxFolderDepth bounds the work of a write. A deeper prefix is answered by a walk of its keys.
const maxFolderDepth = 8

// folder holds the index of the last change to a key below it, deletions included.
type folder struct {
	// path is a prefix of a key that ends in a slash.
	path    string
	changed uint64
}

// folders is a table so that a failed command's changes to it are undone. It is in no snapshot.
var folders = &table[folder]{index: index[folder]{slot: newSlot[folder](), key: func(f *folder) string { return f.path }}}

// foldersOf yields the paths of the folders above a key, the outermost first.
func foldersOf(key string) iter.Seq[string] {
	return func(yield func(string) bool) {
		end := 0
		for range maxFolderDepth {
			slash := strings.IndexByte(key[end:], '/')
			if end += slash + 1; slash < 0 || !yield(key[:end]) {
				return
			}
		}
	}
}

func touchFolders(tx *tx, key string) {
	for path := range foldersOf(key) {
		if before := folders.get(tx.State, path); before == nil || before.changed != tx.index {
			folders.change(tx, before, &folder{path, tx.index})
		}
	}
}

// dropEmptyFolders follows the reaping of a key's tombstone. The floor stands in for them from then on.
func dropEmptyFolders(tx *tx, key string) {
	for path := range foldersOf(key) {
		if kv.first(tx.State, path) == nil && marks.first(tx.State, KeyTopic(path).key()) == nil {
			folders.remove(tx, folders.get(tx.State, path))
		}
	}
}

// rebuildFolders is for a state that has just been loaded.
func (s *State) rebuildFolders() {
	raise := func(key string, index uint64) {
		for path := range foldersOf(key) {
			if before := folders.get(s, path); before == nil || before.changed < index {
				folders.swap(s, before, &folder{path, index})
			}
		}
	}
	for entry := range kv.scan(s, "") {
		raise(entry.Key, entry.ModifyIndex)
	}
	for tombstone := range marks.scan(s, KeyTopic("").key()) {
		raise(tombstone.Name, tombstone.ModifyIndex)
	}
}

// prefixIndex returns the index of the last change to a key that starts with prefix.
func (s *State) prefixIndex(prefix string) uint64 {
	index := s.floor(kindKey)
	if f := folders.get(s, prefix); f != nil {
		return max(index, f.changed)
	}
	// visit takes in one key, or the whole folder that it is in, whose path it then returns.
	visit := func(key string, changed uint64) (path string) {
		if f := folders.get(s, cutAfter(key, prefix, "/")); f != nil {
			path, changed = f.path, f.changed
		}
		index = max(index, changed)
		return path
	}
	kv.skipScan(s, prefix, func(entry *structs.KVEntry) string { return visit(entry.Key, entry.ModifyIndex) })
	marks.skipScan(s, KeyTopic(prefix).key(), func(tombstone *mark) string {
		if path := visit(tombstone.Name, tombstone.ModifyIndex); path != "" {
			return KeyTopic(path).key()
		}
		return ""
	})
	return index
}

// cutAfter returns a key up to the end of the first separator that follows its prefix, or "" if none does.
func cutAfter(key, prefix, separator string) string {
	if i := strings.Index(key[len(prefix):], separator); i >= 0 {
		return key[:len(prefix)+i+len(separator)]
	}
	return ""
}
