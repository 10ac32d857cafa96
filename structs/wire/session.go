package wire

import (
	"github.com/muster-cluster/muster/structs"
)

// SessionID names one session.
type SessionID struct {
	ID string `codec:"id"`
}

// Normalize checks the ID.
func (s *SessionID) Normalize() error {
	if s.ID = structs.Fold(s.ID); !structs.IsUUID(s.ID) {
		return structs.Errorf(structs.Invalid, "invalid session %.64q: an ID is the UUID that its creation returned", s.ID)
	}
	return nil
}

// SessionQuery selects the sessions of one node, or all if Node is "".
type SessionQuery struct {
	Node string
}
