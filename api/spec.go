package api

// Kind says what an application does with its containers.
type Kind string

// The kinds of application.
const (
	// Fleet keeps Count containers running.
	Fleet Kind = "fleet"
	// Job runs Count containers to completion, each with its own MUSTER_INDEX.
	Job Kind = "job"
)

// Spec describes an application. A field that is left zero takes its default.
type Spec struct {
	Kind  Kind
	Name  string
	Queue string `json:",omitempty"`
	// Count left nil means 1 at first, and for a fleet whatever it is scaled to.
	Count *int `json:",omitempty"`
	// LostAfter is how long a container on a silent node goes unreplaced.
	LostAfter Duration `json:",omitempty"`
	// Transient has a job forgotten an hour after it ends.
	Transient bool `json:",omitempty"`
	Template  Template
}
