package structs

import (
	"net"
	"slices"
	"strconv"
)

// Cluster is the one record that describes the cluster itself.
type Cluster struct {
	ID string `codec:"id"`
	// Format gates what may be written to the log. It only rises.
	Format    int  `codec:"format"`
	CreatedAt Time `codec:"created_at"`
	// The last restore of a snapshot: when, from which upload, and at which index.
	RestoredAt    Time   `codec:"restored_at,omitempty"`
	RestoredFrom  string `codec:"restored_from,omitempty"`
	RestoredIndex uint64 `codec:"restored_index,omitempty"`
	// IndexOffset is added to the log's indexes, so that they stay above those of any restored record, and of each command in a batch.
	IndexOffset uint64 `codec:"index_offset,omitempty"`
	// HandedOverAt is when a leader last gave way because the nodes could not reach it.
	HandedOverAt Time `codec:"handed_over_at,omitempty" since:"2"`
	// Stepped is the sum of the steps that the cluster's time has taken, to follow its leaders' clocks.
	Stepped Duration `codec:"stepped,omitempty" since:"2"`
	RaftIndex
}

// CallID names one write, so that the state machine applies it at most once
// however often it is retried.
type CallID struct {
	// Caller is random for each run of an agent, and Sequence counts its writes.
	Caller   string `codec:"caller"`
	Sequence uint64 `codec:"seq"`
	// Floor is the lowest Sequence for which the caller still waits.
	Floor uint64 `codec:"floor"`
}

// Peer is a server in the Raft configuration.
type Peer struct {
	ID      string
	Address string
	Voter   bool
}

// MemberStatus is gossip's view of an agent.
type MemberStatus string

// The statuses of a member.
const (
	MemberAlive  MemberStatus = "alive"
	MemberFailed MemberStatus = "failed"
	// MemberGone has left, was made to leave, or stayed failed for ReapAfter.
	MemberGone MemberStatus = "gone"
)

// ReapAfter is how long a failed member is kept in case it returns.
const ReapAfter = 72 * Hour

// Member is an agent as the leader last recorded it from gossip.
type Member struct {
	Name       string       `codec:"name"`
	ID         string       `codec:"id,omitempty"`
	Address    string       `codec:"address,omitempty"`
	Datacenter string       `codec:"dc,omitempty"`
	Status     MemberStatus `codec:"status"`
	// Server is nil for a client.
	Server *ServerInfo `codec:"server,omitempty"`
	// Since is when Status last changed.
	Since Time `codec:"since,omitempty"`
	RaftIndex
}

// ServerAddress returns where a server's port is.
func (m *Member) ServerAddress() string {
	return net.JoinHostPort(m.Address, strconv.Itoa(m.Server.Port))
}

// ServerInfo is what a server says of itself in gossip.
type ServerInfo struct {
	Port    int    `codec:"port"`
	Version string `codec:"version,omitempty"`
	// Format is the newest format version that its build knows.
	Format int `codec:"format"`
	// Expect is its -bootstrap-expect.
	Expect int `codec:"expect,omitempty"`
}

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
