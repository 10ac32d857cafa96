package structs

// MaxRoundItems bounds each list in a Round.
const MaxRoundItems = 512

// Round is one step of the leader's scheduling. The state machine accepts or
// refuses each item alone.
type Round struct {
	Removals   []Removal   `codec:"removals,omitempty"`
	Placements []Placement `codec:"placements,omitempty"`
	Reasons    []Reason    `codec:"reasons,omitempty"`
}

// Empty reports whether the round would do nothing.
func (r *Round) Empty() bool { return len(r.Removals)+len(r.Placements)+len(r.Reasons) == 0 }

// Placement proposes an allocation, and a container in it.
type Placement struct {
	Container   string `codec:"container"`
	Application string `codec:"application"`
	Generation  int    `codec:"generation"`
	Index       int    `codec:"index,omitempty"`
	Node        string `codec:"node"`
}

// Removal proposes to drain a container.
type Removal struct {
	Container  string `codec:"container"`
	Generation int    `codec:"generation"`
	Drain      Drain  `codec:"drain"`
	// IfSilent drops the removal if the node has come back meanwhile.
	IfSilent bool `codec:"if_silent,omitempty"`
}

// Reason records why an application waits.
type Reason struct {
	Application string `codec:"application"`
	Waiting     string `codec:"waiting,omitempty"`
}
