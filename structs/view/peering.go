package view

import (
	"fmt"

	"github.com/muster-cluster/muster/structs"
)

// Peering is a peering with the state of its link, in Consul's form.
type Peering struct {
	ID, Name string
	Meta     map[string]string `json:",omitempty"`
	State    structs.PeeringState
	// Trouble says what is wrong with it, if anything is.
	Trouble string `json:",omitempty"`
	// PeerID is that of the peer's own record, and PeerServerAddresses are where this cluster calls it, if it does.
	PeerID              string   `json:",omitempty"`
	PeerServerAddresses []string `json:",omitempty"`
	StreamStatus        PeeringStream
	Remote              PeeringRemote
	structs.RaftIndex
}

// PeeringStream says what goes between two clusters, and how soon.
type PeeringStream struct {
	ImportedServices, ExportedServices []string
	ImportedInstances                  int
	// Connected is set while the two leaders have a link.
	Connected bool
	// Lag is how long the peer takes to store what it is sent and say so. Without a link, it is the time since it last did.
	Lag                                  structs.Duration
	LastHeartbeat, LastReceive, LastSend structs.Time `json:",omitempty"`
}

// PeeringRemote is what a peer says of itself.
type PeeringRemote struct {
	Datacenter string
	// Fleets are those that take this cluster's claims.
	Fleets []string `json:",omitempty"`
}

// Diagnose returns its Trouble. problem is why there is no link, or what has been left out.
func (p *Peering) Diagnose(problem string) string {
	const slow = 2 * structs.Second
	switch s := p.StreamStatus; {
	case p.State == structs.PeeringPending:
		return "nobody has used its token yet"
	case p.State == structs.PeeringTerminated:
		return "the other side has deleted it; delete it here too, or establish it again with a new token"
	case !s.Connected:
		return fmt.Sprintf("it has not been heard for %s: %s", s.Lag/structs.Second*structs.Second, problem)
	case problem == "" && s.Lag > slow:
		return fmt.Sprintf("it is %s behind", s.Lag/structs.Second*structs.Second)
	}
	return problem
}

// QueryResult is what a prepared query has found.
type QueryResult struct {
	// Query is nil if there is no such query.
	Query *structs.PreparedQuery
	Nodes []CheckServiceNode
	// Peer and its Datacenter are set if the result is a peer's. Failovers counts those that were tried.
	Peer, Datacenter string
	Failovers        int
}
