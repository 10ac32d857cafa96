package compose

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// key is one of the input's, with those beneath it. A list's items go by their indexes. A nil one is not in the input.
type key struct {
	children map[string]*key
	isList   bool
	// A key is taken with all that is beneath it, or opened so that each of those counts by itself.
	taken, opened bool
}

func keysOf(value any) *key {
	k := &key{children: map[string]*key{}}
	switch v := value.(type) {
	case mapping:
		for name, child := range v {
			k.children[name] = keysOf(child)
		}
	case []any:
		k.isList = true
		for i, item := range v {
			k.children[strconv.Itoa(i)] = keysOf(item)
		}
	}
	return k
}

// at opens the way to a key.
func (k *key) at(path ...string) *key {
	for _, name := range path {
		if k == nil {
			break
		}
		k.opened, k = true, k.children[name]
	}
	return k
}

// open has a key count as nothing more than those beneath it.
func (k *key) open(path ...string) {
	if k = k.at(path...); k != nil {
		k.opened = true
	}
}

func (k *key) item(list string, index int) *key { return k.at(list, strconv.Itoa(index)) }

// take marks a key as dealt with, and reports whether the input has it.
func (k *key) take(path ...string) bool {
	if k = k.at(path...); k != nil {
		k.taken = true
	}
	return k != nil
}

func (k *key) takeEach(names ...string) {
	for _, name := range names {
		k.take(name)
	}
}

// left names the keys that nothing took, as in "ports.host_ip".
func (k *key) left() (names []string) {
	for _, name := range slices.Sorted(maps.Keys(k.children)) {
		child, beneath := k.children[name], []string{""}
		if child.taken {
			continue
		} else if child.opened {
			beneath = child.left()
		}
		if k.isList {
			name = ""
		}
		for _, rest := range beneath {
			names = append(names, strings.Trim(name+"."+rest, "."))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// reasons add to the warning about a key. One that is not here is reported all the same.
var reasons = map[string]string{
	"networks":      "every service may call every other; shorten allow to keep some apart",
	"ports.host_ip": "the port is open on all of the node's addresses",
	"hostname":      "a container's host name is its ID",
	"restart":       "a fleet replaces a container however it ends; make this a job if it should run once",
	"privileged":    "root in an image has no rights on the node",
	"read_only":     "the image's files are writable, and changes go with the container",
	"volumes_from":  "give both a mount with shared = true",
	"logging":       "`muster logs` has the output",
	"platform":      "a node runs the image for its own",
}
