package structs

import (
	"net"
	"strconv"
)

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
