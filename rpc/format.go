package rpc

import (
	"iter"
	"strconv"

	"github.com/muster-cluster/muster/structs"
)

// A server passes over the fields of a request that it does not know. So that no setting is dropped in silence, a request
// with a field of a later format goes to the method's name for that format, such as "Work.Submit@2". An older server has no such name.

// forRequest returns the method as it must be called with this body.
func forRequest[Q any](m method, body *Q) method {
	for field := range structs.NewFields(body) {
		if !field.Optional && (m.newest == nil || field.Since > m.newest.Since) {
			m.newest = field
		}
	}
	return m
}

func (m method) wireName() string {
	if m.newest == nil {
		return m.name
	}
	return m.nameAt(m.newest.Since)
}

// wireNames yields each name under which this build serves the method.
func (m method) wireNames() iter.Seq[string] {
	return func(yield func(string) bool) {
		for format := structs.Format1; format <= structs.FormatVersion && yield(m.nameAt(format)); {
			format++
		}
	}
}

func (m method) nameAt(format int) string {
	if format == structs.Format1 {
		return m.name
	}
	return m.name + "@" + strconv.Itoa(format)
}

// unknownTo is the error for a server that has no such name.
func (m method) unknownTo(address string) error {
	what := m.name
	if m.newest != nil {
		what += " with " + m.newest.Name
	}
	return structs.Errorf(structs.Conflict, "server %s does not know %s; upgrade the servers first", address, what)
}
