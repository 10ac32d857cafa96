package structs

import (
	"cmp"
	"slices"
	"strings"
)

// Fingerprint is what a node gives to the cluster.
type Fingerprint struct {
	// Address is where its containers listen.
	Address   string    `codec:"address"`
	Capacity  Resources `codec:"capacity"`
	PortRange PortRange `codec:"port_range"`
	// PublicAddress is where players reach it, if not at Address.
	PublicAddress string `codec:"public_address,omitempty" json:",omitempty"`
	// Meta is the node's metadata, and Counted its stock of things that are leased by number, such as GPUs.
	Meta    map[string]string `codec:"meta,omitempty"`
	Counted map[string]int    `codec:"counted,omitempty"`
	// Devices has the IDs of those kinds in Counted that it tells apart.
	Devices Devices `codec:"devices,omitempty" json:",omitempty" since:"2,optional"`
	// DiskCapacity is the room that containers may reserve for their own files.
	DiskCapacity Bytes `codec:"disk_capacity,omitempty" json:"DiskCapacityBytes,omitempty" since:"2,optional"`
	// Leaving takes no new work, and drains what there is.
	Leaving bool `codec:"leaving,omitempty"`
	// Disk is RefusedDiskFull or RefusedDiskFailing while the node takes no new work for that reason.
	Disk Refusal `codec:"disk,omitempty" json:",omitempty"`

	Allows Allowance `codec:"allows"`
	// OwnUIDs is set if each application runs under a uid of its own.
	OwnUIDs bool `codec:"own_uids,omitempty"`
	// Enforced lists the limits that hold, among cpu, memory and pids. Unenforced says why any other does not.
	Enforced   []string `codec:"enforced,omitempty"`
	Unenforced string   `codec:"unenforced,omitempty" json:",omitempty"`
	// Features are those of the node's build. A cluster of format 1 does not record them.
	Features []Feature `codec:"features,omitempty" json:",omitempty" since:"2,optional"`
	// NoUserNamespaces and NoPrivateNetworks say why the machine cannot give what its build could.
	NoUserNamespaces  string `codec:"no_user_namespaces,omitempty" json:",omitempty" since:"2,optional"`
	NoPrivateNetworks string `codec:"no_private_networks,omitempty" json:",omitempty" since:"2,optional"`
}

// AnyUser stands for every account in an Allowance.
const AnyUser = "*"

// Allowance is what a node can do for containers, and its operator lets it.
type Allowance struct {
	Images bool `codec:"images,omitempty"`
	// Users are the machine's accounts that a container may run as, and ImageUsers those of an image.
	Users      []string `codec:"users,omitempty" json:",omitempty"`
	ImageUsers []string `codec:"image_users,omitempty" json:",omitempty"`
	// Paths are where mounts and file URLs may lead.
	Paths Roots `codec:"paths,omitempty" json:",omitempty"`
	// Ties are such paths for some queues only. A leader that does not know them places no work for their sake.
	Ties []Tie `codec:"ties,omitempty" json:",omitempty" since:"2,optional"`
}

// Roots are clean, absolute paths, each standing for all that is beneath it too.
type Roots []string

// Of returns the widest root that holds a clean, absolute path, or "".
func (r Roots) Of(path string) (widest string) {
	for _, root := range r {
		if strings.HasPrefix(path+"/", strings.TrimSuffix(root, "/")+"/") && (widest == "" || len(root) < len(widest)) {
			widest = root
		}
	}
	return widest
}

// Demands is what a container requires of a node, other than room.
type Demands struct {
	Image          bool
	PrivateNetwork bool
	User           string
	Paths          []string
	Features       []Feature
	// Queue decides which tied paths it may use.
	Queue string
	// Tasks are those of its init, sidecar and cleanup tasks.
	Tasks []Demands
}

// RefusedImages is the refusal of a node that lacks root, cgroups or a runtime.
const RefusedImages Refusal = "unable to run images (that takes root, cgroups, and runc or crun)"

// The refusals of a node whose disk is in trouble.
const (
	RefusedDiskFull    Refusal = "with a full disk"
	RefusedDiskFailing Refusal = "with a failing disk"
)

// Lacks says why the node cannot run such a container, whatever room it has.
func (fp *Fingerprint) Lacks(d Demands) Refusal {
	switch {
	case fp.Leaving:
		return RefusedLeaving
	case fp.Disk != Fits:
		return fp.Disk
	}
	return fp.Unable(d)
}

// Unable says why the node's build or its flags rule out such a container.
func (fp *Fingerprint) Unable(d Demands) Refusal {
	if d.Image && fp.Has(FeatureUserNamespaces) && fp.GivesOwnUID(d) {
		if d.User = ""; fp.NoUserNamespaces != "" { // in there, any user is allowed
			return Refusal("unable to give an image a user namespace (" + fp.NoUserNamespaces + ")")
		}
	}
	if d.PrivateNetwork && fp.NoPrivateNetworks != "" {
		return Refusal("unable to make a private network (" + fp.NoPrivateNetworks + ")")
	}
	refusal := cmp.Or(fp.lacksFeature(d.Features), fp.Allows.Lacks(d))
	for _, task := range d.Tasks {
		refusal = cmp.Or(refusal, fp.Unable(task.In(d.Queue)))
	}
	return refusal
}

// GivesOwnUID reports whether such a container runs as its application's uid, and not as a real account.
func (fp *Fingerprint) GivesOwnUID(d Demands) bool {
	return fp.OwnUIDs && (d.User == "" || d.Image && !listsUser(fp.Allows.ImageUsers, d.User))
}

func listsUser(users []string, user string) bool {
	return slices.Contains(users, user) || slices.Contains(users, AnyUser)
}

// Lacks names the flag that the node's agent would need.
func (a *Allowance) Lacks(d Demands) Refusal {
	users, flag := a.Users, "-allow-user "
	if d.Image {
		users, flag = a.ImageUsers, "-allow-image-user "
	}
	switch {
	case d.Image && !a.Images:
		return RefusedImages
	case d.User != "" && !listsUser(users, d.User):
		return Refusal("without " + flag + d.User)
	}
	return a.lacksPaths(d)
}
