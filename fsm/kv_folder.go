package fsm

import (
	"iter"
	"strings"

	"github.com/muster-cluster/muster/structs"
)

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
