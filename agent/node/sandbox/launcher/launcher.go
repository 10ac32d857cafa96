// Package launcher is the process that confines itself and then becomes a container's program.
//
// Its parent works out each system call that this takes, and sends it the list. So a launcher
// is only a loop of a few instructions, since to start Go's runtime takes twice as long as
// all else that a short container needs.
//
// Where that loop cannot be run as an executable of its own, this binary stands in, from this
// package's init. Go initialises a package as soon as its imports are ready, and otherwise in the
// order of their paths. So this one imports only what is ready before the protobuf packages, which path/filepath is not.
package launcher

const (
	// Arg follows the program's name and one more word in a launcher's arguments.
	Arg = "launch-program"
	// ParentFD is where a launcher finds its connection to the process that started it.
	ParentFD = 3
	// SpareFD may be open when a launcher starts. It is closed first, so each file that is opened next gets this number.
	SpareFD = 4
	// SparePath leads to that file.
	SparePath = "/proc/self/fd/4"
)

// HandedOver is written, and then a pid, by a launcher that has started the container as another process.
const HandedOver = 0

// These are a shell's exit codes. An image's launcher that gives up writes one as a byte, and then the reason.
const (
	ExitCannotStart = 126
	ExitNotFound    = 127
)

// Orders are what a launcher is to do.
type Orders struct {
	Argv, Env []string
	Home      string
	// WorkDir is a full path.
	WorkDir string
	// Cgroups are the files by which a thread enters its cgroup.
	Cgroups []string
	// Covers are shown in place of files of the machine.
	Covers []Cover
	// Account is nil if it keeps its parent's.
	Account *Account
	Binds   []Bind
	// Terminal, if set, is the device that takes the place of its input and output.
	Terminal string
}

// Bind shows a directory at a path within the home.
type Bind struct{ Source, InHome string }

// Cover shows one file in place of another.
type Cover struct{ Source, Target string }

// Account is who a container runs as.
type Account struct {
	UID    int   `codec:"uid"`
	GID    int   `codec:"gid"`
	Groups []int `codec:"groups,omitempty"`
	// Name is set if the machine has no such account, so that the container must be shown one.
	Name string `codec:"name,omitempty" since:"2,optional"`
	// SubIDs, if set, is the first of the SubIDCount ids that the other users of its user namespace have on the machine.
	SubIDs int `codec:"sub_ids,omitempty" since:"2,optional"`
}

// SubIDCount is how many uids, and as many gids, a user namespace has.
const SubIDCount = 1 << 16

// Has reports whether a process with that uid on the machine is the application's.
func (a *Account) Has(uid int) bool {
	return uid == a.UID || a.SubIDs != 0 && uid >= a.SubIDs && uid < a.SubIDs+SubIDCount
}
