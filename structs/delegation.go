package structs

// How many delegation tokens one user may have, and the cluster.
const (
	MaxUserDelegations = 4096
	MaxDelegations     = 65536
)

// DelegationPrefix starts the secret of every delegation token, so that even an open cluster knows to check one.
const DelegationPrefix = "delegation_"

// Delegation makes a token stand in for another in matters of work. It
// has that one's rights to queues, may read its nodes, and ends with it.
type Delegation struct {
	// For is the other token's accessor, which is empty on an open cluster.
	For string `codec:"for,omitempty"`
	// Renewer is the one user who may extend it, by Term at a time and up to MaxTime.
	Renewer string   `codec:"renewer,omitempty"`
	Term    Duration `codec:"term"`
	MaxTime Time     `codec:"max_time"`
}
