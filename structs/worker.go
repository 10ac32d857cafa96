package structs

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Worker is a node that takes work.
//
// Worker is a node that takes work, and the account of what it has granted.
type Worker struct {
	Node string `codec:"node"`
	Fingerprint
	// Used is the room of its live containers.
	//
	// Invariant: from Used to Writers, these are the sum of the leases of its live containers, and of the moves
	// of volumes to it. Only Take and Free change them. UsedPorts is sorted.
	Used        Resources      `codec:"used"`
	UsedPorts   []int          `codec:"used_ports,omitempty"`
	UsedCounted map[string]int `codec:"used_counted,omitempty" json:",omitempty"`
	UsedDevices Devices        `codec:"used_devices,omitempty" json:",omitempty" since:"2"`
	UsedDisk    Bytes          `codec:"used_disk,omitempty" json:"UsedDiskBytes,omitempty" since:"2"`
	Writers     []Writers      `codec:"writers,omitempty" json:",omitempty" since:"2"`
	// VolumeDisk is the sum of the sizes of the volumes that it has, or is getting.
	VolumeDisk Bytes `codec:"volume_disk,omitempty" json:"VolumeDiskBytes,omitempty" since:"2"`
	// LastPort moves round the range, so that a client with an old address does
	// not reach the next container.
	LastPort int `codec:"last_port,omitempty" json:"-"`
	// SilentSince is set while the leader is out of touch with the node.
	//
	// SilentSince is set from when the leader misses the node until its next full report.
	SilentSince Time `codec:"silent_since,omitempty"`
	// Listed keeps a silent node's containers in the catalog, while gossip shows it alive and for MaxOutage at most.
	Listed bool       `codec:"listed,omitempty" json:",omitempty" since:"2"`
	Drain  *NodeDrain `codec:"drain,omitempty" json:",omitempty"`
	// Run and Sequence are those of the last report applied.
	Run      string `codec:"run,omitempty" json:"-"`
	Sequence uint64 `codec:"seq,omitempty" json:"-"`
	RaftIndex
}

// Need is the room that one container takes.
type Need struct {
	Resources   Resources
	Ports       []Port
	Demands     Demands
	Counted     map[string]int
	Constraints []Constraint
	Disk        Bytes
	Writes      Writes
	// Node, if set, is the only one that will do. Avoid has the nodes, by folded name, where
	// the paths to be written hold the data of an index that is down, and that index's fleet.
	Node  string
	Avoid map[string]Write
	// Volumes are the template's, and VolumeDisk is the room that has yet to be reserved for them.
	Volumes    []Volume
	VolumeDisk Bytes
	// StaysInDrain lets it back onto its volumes while those wait to leave their node.
	StaysInDrain bool
}

// Lease returns the part of a need's lease that is known before it is granted.
func (n Need) Lease() Lease {
	lease := n.portless()
	for _, port := range n.Ports {
		if port.Static != 0 {
			lease.Ports = append(lease.Ports, LeasedPort{Name: port.Name, Number: port.Static})
		}
	}
	return lease
}

func (n Need) portless() Lease {
	return Lease{Resources: n.Resources, Counted: n.Counted, Disk: n.Disk, Writes: n.Writes}
}

// Refusal is why a worker cannot grant a need. It reads after "1 node", as in
// "1 node with too little cpu".
type Refusal string

// The refusals, in the order in which they are tested.
const (
	Fits             Refusal = ""
	RefusedElsewhere Refusal = "without its data"
	RefusedSilent    Refusal = "silent"
	RefusedLeaving   Refusal = "leaving"
	RefusedDraining  Refusal = "being drained"
	RefusedCPU       Refusal = "with too little cpu"
	RefusedMemory    Refusal = "with too little memory"
	RefusedDisk      Refusal = "with too little disk"
	RefusedStatic    Refusal = "with the static port taken"
	RefusedPorts     Refusal = "with too few ports"
)

// TooLittleFree is the refusal of a worker whose stock of a counted resource is in use.
func TooLittleFree(kind string) Refusal { return Refusal("with too little " + kind + " free") }

// ListRefusals words how many nodes have each.
func ListRefusals(refusals map[Refusal]int) string {
	return strings.Join(Each(slices.Sorted(maps.Keys(refusals)), func(r Refusal) string { return Plural(refusals[r], "node") + " " + string(r) }), ", ")
}

// Available returns what has not been granted.
func (w *Worker) Available() Resources { return w.Capacity.Minus(w.Used) }

// Unsuited says why the worker cannot run such a container, however much room it has.
func (w *Worker) Unsuited(n Need) Refusal {
	switch {
	case n.Node != "" && Fold(n.Node) != Fold(w.Node):
		return RefusedElsewhere
	case w.SilentSince != 0:
		return RefusedSilent
	case w.Drain != nil && (!n.StaysInDrain || w.Drain.Overdue || w.Drain.Barred):
		return RefusedDraining
	}
	for _, c := range n.Constraints {
		if !c.MetBy(w) {
			return c.refusal()
		}
	}
	if name := w.shortOf(n.Counted, nil); name != "" {
		return Refusal("without enough " + name)
	}
	// What will never change comes before what may.
	lacks := w.Lacks(n.Demands)
	if lacks == Fits && len(n.Avoid) > 0 && n.Avoid[Fold(w.Node)].Path != "" {
		return inUse(n.Avoid[Fold(w.Node)])
	}
	return lacks
}

// shortOf returns the first, by name, of the counted resources of which too few are left.
func (w *Worker) shortOf(wanted, used map[string]int) (first string) {
	for name, n := range wanted {
		if n > w.Counted[name]-used[name] && (first == "" || name < first) {
			first = name
		}
	}
	return first
}

// Refuses says whether the worker can grant n. The scheduler asks it to plan,
// and the state machine asks again to decide.
func (w *Worker) Refuses(n Need) Refusal {
	switch free, unsuited, scarce := w.Available(), w.Unsuited(n), w.shortOf(n.Counted, w.UsedCounted); {
	case unsuited != Fits:
		return unsuited
	case scarce != "":
		return TooLittleFree(scarce)
	case n.Resources.CPU > free.CPU:
		return RefusedCPU
	case n.Resources.Memory > free.Memory:
		return RefusedMemory
	case !w.HasDisk(n.Disk + n.VolumeDisk):
		return RefusedDisk
	}
	return cmp.Or(w.refusesWrites(n.Writes), w.refusesPorts(n.Ports))
}

// FreeDisk returns the room that nothing has reserved.
func (w *Worker) FreeDisk() Bytes { return w.DiskCapacity - w.UsedDisk - w.VolumeDisk }

// HasDisk reports whether so much more can be reserved.
func (w *Worker) HasDisk(wanted Bytes) bool {
	return wanted == 0 || wanted <= w.FreeDisk()
}

// TakeIfFree takes a lease unless some of its room, ports or paths is taken, and reports whether it did.
func (w *Worker) TakeIfFree(lease Lease) bool {
	if !lease.Resources.Within(w.Available()) || w.shortOf(lease.Counted, w.UsedCounted) != "" || slices.ContainsFunc(lease.Ports, w.usesAny) ||
		w.refusesWrites(lease.Writes) != Fits || lease.Devices.Overlaps(w.UsedDevices) {
		return false
	}
	w.Take(lease)
	return true
}

// Grant picks ports and devices for a need that fits, and takes the room.
func (w *Worker) Grant(n Need) Lease {
	lease := n.portless()
	lease.Ports, w.LastPort, _ = w.pickPorts(n.Ports)
	lease.Devices = w.pickDevices(n.Counted)
	w.Take(lease)
	w.VolumeDisk += n.VolumeDisk
	return lease
}

// Take counts a lease as used, whether or not it fits: a container that is
// found running uses its room either way.
func (w *Worker) Take(lease Lease) {
	w.Used, w.UsedDisk = w.Used.Plus(lease.Resources), w.UsedDisk+lease.Disk
	w.countWriters(lease.Writes, +1)
	w.UsedCounted, w.UsedDevices = addCounts(w.UsedCounted, lease.Counted, +1), w.UsedDevices.plus(lease.Devices)
	w.takePorts(lease.Ports)
}

// Free undoes Take.
func (w *Worker) Free(lease Lease) {
	w.Used, w.UsedDisk = w.Used.Minus(lease.Resources), w.UsedDisk-lease.Disk
	w.countWriters(lease.Writes, -1)
	w.UsedCounted, w.UsedDevices = addCounts(w.UsedCounted, lease.Counted, -1), w.UsedDevices.minus(lease.Devices)
	w.returnPorts(lease.Ports)
}

// AtBest returns the worker as it would be if it ran nothing, and had no trouble that can pass.
func (w *Worker) AtBest() *Worker {
	best := &Worker{Node: w.Node, Fingerprint: w.Fingerprint}
	best.Disk = Fits
	return best
}

// Shared returns what the worker adds to the room that queues share. A silent one adds none.
func (w *Worker) Shared() Resources { return w.SharedQuantity().Resources }

// DefaultRack is the rack of a node whose metadata has no "rack".
const DefaultRack = "/default-rack"

// Rack returns the worker's rack, which starts with a slash.
func (w *Worker) Rack() string {
	if rack := w.Meta["rack"]; rack != "" {
		return "/" + strings.TrimPrefix(rack, "/")
	}
	return DefaultRack
}

// Trouble says why the worker takes no work at all now, or returns Fits.
func (w *Worker) Trouble() Refusal { return w.Unsuited(Need{}) }

// NodeDrain marks a worker that takes no new work and is being emptied. It stays until it is cancelled.
type NodeDrain struct {
	Since Time `codec:"since"`
	// Deadline, if set, is when all that is left is stopped, held or not.
	Deadline Time `codec:"deadline,omitempty"`
	// JobDeadline, if set, is when the containers that are neither a fleet's nor held are stopped, to run again elsewhere.
	JobDeadline Time `codec:"job_deadline,omitempty" json:",omitempty" since:"2"`
	// Overdue is set once Deadline has passed on a node with volumes, whose containers then no longer start there.
	Overdue bool `codec:"overdue,omitempty" json:"-" since:"2"`
	// Barred is set if the node's machine is being destroyed. Only force then ends the drain.
	Barred bool `codec:"barred,omitempty" json:",omitempty" since:"2"`
}

// DrainedReason is why a container is removed from a node that is being drained. It stays true once that drain has ended.
func DrainedReason(node string) string { return "node " + node + " was told to drain" }

// FailoverGrace is how long a new leader waits for news before it blames anything for lateness.
const FailoverGrace = 30 * Second

// Clock is the time as a leader has it.
type Clock struct {
	Now Time
	// Since is when it took over. Nothing could be reported while there was no leader.
	Since  Time
	Outage Outage
}

// Due returns when a wait for news that began at start is over.
func (c Clock) Due(start Time, limit Duration) Time {
	return max(start.Add(limit), c.Since.Add(min(limit, FailoverGrace)))
}

const (
	// MaxOutage is how long a silent node gets the benefit of the doubt.
	MaxOutage = 10 * Minute
	// ComplaintInterval is how often a node that cannot reach the leader says so to another server.
	ComplaintInterval = 2 * Second
)

// Outage counts the workers, leaving out those that have been silent for more than MaxOutage.
type Outage struct {
	Silent, Workers int
	// EndedAt is when it last ceased to be Wide, or 0.
	EndedAt Time
}

// Wide reports whether so many nodes are silent that the network is likelier at fault than they are.
func (o Outage) Wide() bool { return o.Silent >= 2 && 3*o.Silent > o.Workers }

// LostAt returns when a container on a node that has been silent since then is replaced.
func (c Clock) LostAt(silentSince Time, lostAfter Duration) Time {
	spared := silentSince.Add(MaxOutage)
	if !c.Outage.Wide() { // the last nodes may be a little slower to return than the first
		spared = min(spared, c.Outage.EndedAt.Add(min(lostAfter, FailoverGrace)))
	}
	return max(c.Due(silentSince, lostAfter), spared)
}

// Explain says why a container on a silent node is not replaced yet.
func (o Outage) Explain(c *Container) string {
	return fmt.Sprintf("%d of %d nodes are silent, which points to the network, so their containers are not replaced for %s; "+
		"`muster force-leave %s` gives up on one that is dead", o.Silent, o.Workers, MaxOutage, c.Node)
}
