package structs

// Offer is what a node gives to the cluster.
type Offer struct {
	// Address is where its containers listen.
	Address   string    `codec:"address"`
	Capacity  Resources `codec:"capacity"`
	PortRange PortRange `codec:"port_range"`
	// Meta is the node's metadata, and Counted its stock of things that are leased by number, such as GPUs.
	Meta    map[string]string `codec:"meta,omitempty"`
	Counted map[string]int    `codec:"counted,omitempty"`
	// Leaving takes no new work and drains what there is.
	Leaving bool `codec:"leaving,omitempty"`
}

// Demands is what a container requires of a node, other than room.
type Demands struct{}

// Lacks says why the node cannot run such a container, whatever room it has.
func (o *Offer) Lacks(Demands) Refusal {
	if o.Leaving {
		return RefusedLeaving
	}
	return Fits
}
