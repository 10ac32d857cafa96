// Package sandbox confines a container's processes, as programs of the machine or
// in an image under an OCI runtime. No other package knows which a container has.
//
// A container passes through three processes. The agent calls Prepare, which turns a
// template into a Spec. The keeper passes that to Fork, records the launcher's pid, and
// calls Run. The launcher confines itself and becomes the program. An image's is a further run
// of this binary, which has a runtime start the container instead, hands that over to the keeper, and exits.
package sandbox

import (
	"context"
	"io/fs"
	"iter"
	"os"
	"path/filepath"

	"github.com/muster-cluster/muster/agent/node/cgroup"
	"github.com/muster-cluster/muster/agent/node/image"
	"github.com/muster-cluster/muster/agent/node/sandbox/launcher"
	"github.com/muster-cluster/muster/internal/datadir"
	"github.com/muster-cluster/muster/structs"
)

// ExitCannotStart is the exit code of a program that never ran, as in the shell.
const ExitCannotStart = launcher.ExitCannotStart

// SystemPath is the PATH of a container that is given no other.
const SystemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Sandbox is one way to confine a container. It has no state, since its steps run in different processes.
type Sandbox interface {
	// Preparing tells users what Prepare waits for, if anything.
	Preparing() string
	// Prepare completes a spec that has its Identity, and its Account if the node gives it one. The node's
	// variables for this container are in env.
	Prepare(ctx context.Context, node *Node, t *structs.Template, env map[string]string, spec *Spec) error
	// PrepareExec completes the spec of a further command, which has its Argv and the container's Identity and Account.
	PrepareExec(node *Node, t *structs.Template, env map[string]string, spec *Spec)
	// Finish cleans up once the first process has ended.
	Finish(dir Dir)

	// launcherArg picks the launcher.
	launcherArg() string
}

// For returns the sandbox that a template asks for.
func For(t *structs.Template) Sandbox { return choose(t.Image != "") }

func choose(hasImage bool) Sandbox {
	if hasImage {
		return oci{}
	}
	return process{}
}

// Node is what the agent gives to every sandbox.
type Node struct {
	// Dir returns a container's directory.
	Dir func(id string) Dir
	// Images and Roots are those of the container that is being prepared.
	Images image.Puller
	// Runtime is the path of runc or crun, or "" for a node that runs no images.
	Runtime string
	// Roots are the paths of the machine that it may use.
	Roots structs.PathAccess
	// UIDs are given to applications, so no named account may have one.
	UIDs IDRange
	// Vet, if set, may refuse an image by the directories that it declares as volumes.
	Vet func(t *structs.Template, declared iter.Seq[string]) error
	// SharesHome is set for a task beside a program of the machine, which alone decides who may enter the home.
	SharesHome bool
	// CDIDirs say what an image needs to use a device, and HasGPUs is set if the node grants particular ones.
	CDIDirs []string
	HasGPUs bool
	// Path, if set, is the PATH of the machine's programs.
	Path string
	// Env is added to each container's environment.
	Env map[string]string
}

// Spec is what to run in a sandbox. It is part of the agent's message to a keeper.
type Spec struct {
	Identity structs.Identity `codec:"identity"`
	Argv     []string         `codec:"argv"`
	Env      []string         `codec:"env"`
	// Account is nil for the keeper's own.
	Account *Account `codec:"account,omitempty"`
	Image   *Image   `codec:"image,omitempty"`
	// WorkDir, for a program of the machine, may be relative to the home.
	WorkDir string `codec:"work_dir,omitempty" since:"2,optional"`
	// StopSignal is 0 for SIGTERM.
	StopSignal structs.Signal `codec:"stop_signal,omitempty" since:"2,optional"`
	// Hint is a likely cause, should the program fail as it starts.
	Hint string `codec:"hint,omitempty" since:"2,optional"`
	// Held names what must stay in the node's content store while the container runs.
	Held []string `codec:"held,omitempty"`

	Volumes  []Volume  `codec:"volumes,omitempty" since:"2,optional"`
	Terminal *Terminal `codec:"terminal,omitempty" since:"2,optional"`
	Stdin    *Stdin    `codec:"stdin,omitempty" since:"2,optional"`
	// Inputs, if set, is a directory in memory, which takes whatever would hold the environment.
	Inputs string `codec:"inputs,omitempty" since:"2,optional"`
}

// InputFiles returns the part of a spec's Inputs that the container sees, by the same path.
func InputFiles(inputs string) string { return filepath.Join(inputs, "files") }

// Terminal takes the place of a process's input and output. Path is the device, or for an image's program the socket to which the runtime sends one.
type Terminal struct {
	structs.TerminalSize
	Path string `codec:"path"`
}

// Stdin is a program's input. Complete gets a byte once all the data is in Data, and ends without one if that is cut off.
type Stdin struct {
	Data     SharedPipe `codec:"data"`
	Complete SharedPipe `codec:"complete"`
}

// SharedPipe is one that the agent has open. Inode tells it from what Path may lead to once that agent has gone.
type SharedPipe struct {
	Path  string `codec:"path"`
	Inode uint64 `codec:"inode"`
}

func (s *Spec) sandbox() Sandbox { return choose(s.Image != nil) }

// orders is what a launcher is to do.
type orders struct {
	Spec
	Dir    Dir
	Cgroup cgroup.Group
	// PrivateAddress is set if it has a private network, which the launcher is in already.
	PrivateAddress string
	// Exec is set if the container is running already, and this is a command beside it.
	Exec bool
}

// Dir is a container's directory. Its sandbox's files are there, beside the keeper's.
type Dir string

// TasksName is where a container's directory has one for each of its tasks.
const TasksName = "tasks"

// container returns the container's own directory, if d is a task's.
func (d Dir) container() Dir {
	if above := filepath.Dir(string(d)); filepath.Base(above) == TasksName {
		return Dir(filepath.Dir(above))
	}
	return d
}

// withTasks returns d, and the directories of its tasks.
func (d Dir) withTasks() []Dir {
	tasks, _ := os.ReadDir(filepath.Join(string(d), TasksName)) // most have none
	return append(structs.Each(tasks, func(task fs.DirEntry) Dir { return Dir(filepath.Join(string(d), TasksName, task.Name())) }), d)
}

// Home returns the container's home, as the machine sees it.
func (d Dir) Home() string { return filepath.Join(string(d.container()), "home") }

// Trees lists what can be removed once the container, or the task, has ended.
func (d Dir) Trees() []string {
	trees := structs.Each(d.withTasks(), func(each Dir) string { return string(each.bundle()) })
	if d == d.container() {
		trees = append(trees, d.Home())
	}
	return trees
}

// DiskUse returns the room that removing a container's home, and what it has written over its images, would free.
func (d Dir) DiskUse(ctx context.Context) structs.Bytes {
	uppers := structs.Each(d.withTasks(), func(each Dir) string { return each.bundle().path(upperName) })
	return structs.Bytes(datadir.Use(ctx, append(uppers, d.Home())...))
}

// Sandbox returns the one that was started here, whichever build or keeper did so.
func (d Dir) Sandbox() Sandbox {
	_, err := os.Lstat(string(d.bundle()))
	return choose(err == nil)
}
