package structs

import (
	"fmt"
	"slices"
)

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
	// Disk is RefusedDiskFull or RefusedDiskFailing while the node takes no new work for that reason.
	Disk Refusal `codec:"disk,omitempty" json:",omitempty"`

	Allows Allowance `codec:"allows"`
	// OwnUIDs is set if each application runs under a uid of its own.
	OwnUIDs bool `codec:"own_uids,omitempty"`
	// Enforced lists the limits that hold, among cpu, memory and pids. Unenforced says why any other does not.
	Enforced   []string `codec:"enforced,omitempty"`
	Unenforced string   `codec:"unenforced,omitempty" json:",omitempty"`
}

// AnyUser, in an Allowance, stands for every account.
const AnyUser = "*"

// Allowance is what a node can do for containers, and its operator lets it.
type Allowance struct {
	// Users are the machine's accounts that a container may run as.
	Users []string `codec:"users,omitempty" json:",omitempty"`
}

// Demands is what a container requires of a node, other than room.
type Demands struct {
	User string
}

// The refusals of a node whose disk is in trouble.
const (
	RefusedDiskFull    Refusal = "with a full disk"
	RefusedDiskFailing Refusal = "with a failing disk"
)

// Lacks says why the node cannot run such a container, whatever room it has.
func (o *Offer) Lacks(d Demands) Refusal {
	switch {
	case o.Leaving:
		return RefusedLeaving
	case o.Disk != Fits:
		return o.Disk
	}
	return o.Allows.Lacks(d)
}

// Lacks names the flag that the node's agent would need.
func (a *Allowance) Lacks(d Demands) Refusal {
	if d.User != "" && !slices.Contains(a.Users, d.User) && !slices.Contains(a.Users, AnyUser) {
		return Refusal(fmt.Sprintf("without -allow-user %s", d.User))
	}
	return Fits
}
