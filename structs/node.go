package structs

// Node is a machine in the catalog, with or without an agent.
type Node struct {
	ID              string            `codec:"id,omitempty"`
	Node            string            `codec:"node"`
	Address         string            `codec:"address,omitempty"`
	Datacenter      string            `codec:"dc,omitempty"`
	TaggedAddresses map[string]string `codec:"tagged_addresses,omitempty"`
	Meta            map[string]string `codec:"meta,omitempty"`
	RaftIndex
}

// HasMeta reports whether the node has every one of the given pairs.
func (n *Node) HasMeta(pairs map[string]string) bool {
	for key, want := range pairs {
		if got, ok := n.Meta[key]; !ok || got != want {
			return false
		}
	}
	return true
}

// NodeServices is a node with all that is registered on it.
type NodeServices struct {
	Node     *Node // nil if there is no such node
	Services []*NodeService
	Checks   []*HealthCheck
}
