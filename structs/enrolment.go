package structs

import "slices"

// Enrolment binds a node's name to its own key on a keyed cluster. It outlasts the
// node's membership: only an administrator ends it.
type Enrolment struct {
	// Member is what the node last said of itself, under that key. Of a removed node only the name is left.
	Member Member `codec:"member"`
	// Key is the fingerprint of the node's public key, or "" once it has been removed.
	Key string `codec:"key,omitempty"`
	// Leaving is set once the node itself has said that it leaves, so that gossip may be believed.
	Leaving bool `codec:"leaving,omitempty"`
	// Barred lists the keys that were removed from this name, and Closed bars all others too.
	Barred []string `codec:"barred,omitempty"`
	Closed bool     `codec:"closed,omitempty"`
	RaftIndex
}

// Binds reports whether the name belongs to key. Like Bars and Removed, it takes a nil enrolment.
func (e *Enrolment) Binds(key string) bool { return e != nil && e.Key == key }

// Bars reports whether a removal keeps key from having the name.
func (e *Enrolment) Bars(key string) bool {
	return e != nil && (e.Closed || slices.Contains(e.Barred, key))
}

// Removed reports whether the name's last node was removed.
func (e *Enrolment) Removed() bool { return e != nil && e.Key == "" }
