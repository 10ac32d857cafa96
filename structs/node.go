package structs

import "cmp"

// Node is a machine in the catalog, with or without an agent.
type Node struct {
	ID              string            `codec:"id,omitempty"`
	Node            string            `codec:"node"`
	Address         string            `codec:"address,omitempty"`
	Datacenter      string            `codec:"dc,omitempty"`
	TaggedAddresses map[string]string `codec:"tagged_addresses,omitempty"`
	Meta            map[string]string `codec:"meta,omitempty"`
	Locality        Locality          `codec:"locality,omitempty" json:",omitzero"`
	RaftIndex
}

// Locality is where a node or an instance runs. muster stores and serves it, and does not route by it.
type Locality struct {
	Region string `codec:"region,omitempty" json:",omitempty"`
	Zone   string `codec:"zone,omitempty" json:",omitempty"`
}

// Normalize checks the node's name, ID, address and metadata.
func (n *Node) Normalize() error {
	if n.ID != "" && !IsUUID(n.ID) {
		return Errorf(Invalid, "node ID %q is not a UUID; give one or leave the ID out", n.ID)
	}
	return cmp.Or(ValidateName("node", n.Node), validateAddress("node address", n.Address), ValidateMeta("node meta", n.Meta))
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
