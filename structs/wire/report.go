package wire

import (
	"slices"

	"github.com/muster-cluster/muster/structs"
)

// Limits of a node's report.
const (
	MaxReportItems     = 512
	MaxFullReportItems = 16384
	// MessageBytes is where a report, or a message of assignments, is split. Its last item may pass it.
	MessageBytes = 1 << 20
	// MaxFullReportBytes leaves room, in one log entry, for the fingerprint.
	MaxFullReportBytes = 3<<20 + 3<<18
)

// Report is a node's account of its containers.
type Report struct {
	Node string `codec:"node"`
	// Run is random for each run of the agent, and Sequence counts its reports,
	// so that a late report cannot undo a newer one.
	Run      string `codec:"run"`
	Sequence uint64 `codec:"seq"`
	// Follows is the run that this one replaces, as the leader has named it. A run that has
	// ended cannot have learnt the name of a later one, however late its report arrives.
	Follows string `codec:"follows,omitempty"`
	// Fingerprint is set on a full report: one that lists every container the node has.
	Fingerprint *structs.Fingerprint `codec:"offer,omitempty"`
	Containers  []ContainerReport    `codec:"containers,omitempty"`
	// Deferred lists the containers that a full report has no room for. They follow as changes.
	Deferred []string `codec:"deferred,omitempty" since:"2"`
	// Volumes, in a full report, are the first of the copies on its disk. Any more follow in a VolumeReport.
	Volumes []structs.VolumeSet `codec:"volumes,omitempty" since:"2,optional"`
}

// OtherRun answers a full report that was passed over, since it does not follow the run on record.
type OtherRun struct {
	Run    string `codec:"run"`
	Silent bool   `codec:"silent,omitempty"`
}

// ContainerReport is the observed state of one container.
type ContainerReport struct {
	ID      string          `codec:"id"`
	Process structs.Process `codec:"process"`
	// Conditions that are left out keep their values.
	Conditions []structs.Condition `codec:"conditions,omitempty"`
	// Stopping is set once the node has taken an order to stop it, which a restore may have undone.
	Stopping bool `codec:"stopping,omitempty"`
	// Identity comes with running containers in a full report, so that a leader
	// that does not know one can adopt it.
	Identity *structs.Identity `codec:"identity,omitempty"`
	// Edit, if set, stands for the data of the process's game, which is left out.
	Edit *structs.GameEdit `codec:"edit,omitempty" since:"2"`
	// Inputs is nil for a container that has none, or whose are not yet known.
	Inputs *structs.InputStatus `codec:"inputs,omitempty" since:"2,optional"`
	// Unfit is set if the node itself wants it removed.
	Unfit *Unfit `codec:"unfit,omitempty" since:"2,optional"`
}

// Unfit is a node's reason to have a container removed.
type Unfit struct {
	Reason string `codec:"reason"`
	// Evicted is set if the container is to blame, and so fails.
	Evicted bool `codec:"evicted,omitempty"`
	// Unhealthy is set if a check has failed for its restart_after. It fails too, even if it is held.
	Unhealthy bool `codec:"unhealthy,omitempty"`
}

// Drain returns the removal that is due. It respects a hold.
func (u *Unfit) Drain() structs.Drain {
	if u.Unhealthy {
		return structs.Drain{Reason: u.Reason, Outcome: structs.PhaseFailed, Unhealthy: true}
	} else if !u.Evicted {
		return structs.Drain{Reason: u.Reason}
	}
	return structs.Drain{Reason: u.Reason, Outcome: structs.PhaseFailed, Evicted: true, MaxGrace: ForcedGrace}
}

// InFirstFormat returns the report without what a cluster of format 1 cannot store, and can do without.
func (r Report) InFirstFormat() Report {
	if r.Fingerprint != nil {
		r.Fingerprint = new(*r.Fingerprint)
		r.Fingerprint.Features, r.Fingerprint.DiskCapacity, r.Fingerprint.Allows.Ties, r.Fingerprint.Devices = nil, 0, nil, nil
	}
	r.Containers, r.Volumes = slices.Clone(r.Containers), nil
	for i := range r.Containers {
		r.Containers[i].Unfit, r.Containers[i].Inputs, r.Containers[i].Process.Consumed = nil, nil, nil
	}
	return r
}

// Normalize checks the report.
func (r *Report) Normalize() error {
	if err := (&VolumeReport{Node: r.Node, Found: r.Volumes}).Normalize(); err != nil {
		return err
	}
	limit := MaxReportItems
	if o := r.Fingerprint; o != nil {
		limit = MaxFullReportItems
		if c := o.Capacity; c.CPU < 1 || c.CPU > structs.MaxCPU || c.Memory < 1 || c.Memory > structs.MaxMemory || !o.PortRange.Valid() {
			return structs.Errorf(structs.Invalid, "node %q offers %s and ports %s, which cannot be", r.Node, c, o.PortRange)
		} else if err := o.Devices.Validate(); err != nil {
			return err
		}
	}
	if len(r.Containers) > limit {
		return structs.Errorf(structs.TooLarge, "node %q reports %d containers at once; the limit is %d", r.Node, len(r.Containers), limit)
	}
	for _, c := range r.Containers {
		if err := structs.ValidateName("container ID", c.ID); err != nil {
			return err
		}
		if id := c.Identity; id != nil && (id.Resources.CPU < 0 || id.Resources.Memory < 0) {
			return structs.Errorf(structs.Invalid, "node %q reports container %q with negative resources", r.Node, c.ID)
		}
	}
	return structs.ValidateName("node", r.Node)
}
