package structs

// Ask is a master's request for allocations. Asks live in the leader's memory; a
// new leader works them out again.
type Ask struct {
	// ID and Want tell one application's asks apart. The one with the lowest Priority is served first.
	ID, Priority int
	Need         Need
	// Revision is 0 for the application's current one.
	Revision int
	// Prefer, Spread and Pack choose among the nodes that fit, as in Placing.
	Prefer []Constraint
	Spread string
	Pack   bool
	// OnePerNode passes over the nodes that have an active container of the application.
	OnePerNode bool
	// Master asks for the container of the master itself.
	Master bool
	// Want is an external master's own name for the ask.
	Want Want
	// Indexes holds the MUSTER_INDEX of each container wanted next, if they have any.
	Indexes []int
	// Count is how many are wanted in all, which may be more than Indexes lists.
	Count int
}

// Lease is granted room: an allocation. It lasts until the node reports that its container has ended.
type Lease struct {
	Resources Resources      `codec:"resources"`
	Ports     []LeasedPort   `codec:"ports,omitempty"`
	Counted   map[string]int `codec:"counted,omitempty" json:",omitempty"`
	Disk      Bytes          `codec:"disk,omitempty" json:"DiskBytes,omitempty" since:"2"`
	Writes    Writes         `codec:"writes,omitempty" json:",omitempty" since:"2"`
}

// LeasedPort is the number given to a named port.
type LeasedPort struct {
	Name   string `codec:"name"`
	Number int    `codec:"number"`
	// Last ends a range, and is 0 for a single port.
	Last int `codec:"last,omitempty" json:",omitempty"`
}

// Port returns the number of the named port, or 0.
func (l Lease) Port(name string) int {
	for _, port := range l.Ports {
		if port.Name == name {
			return port.Number
		}
	}
	return 0
}
