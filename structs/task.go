package structs

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Limits and defaults of a container's tasks.
const (
	MaxTasks              = 16
	DefaultCleanupTimeout = 5 * Minute
)

// EnvExitCode tells a cleanup step how the program ended.
const EnvExitCode = "MUSTER_EXIT_CODE"

// WithExitCode replaces that variable, which is not known until long after the others are replaced.
func WithExitCode(texts []string, code int) []string {
	return Each(texts, func(text string) string { return strings.ReplaceAll(text, "$("+EnvExitCode+")", strconv.Itoa(code)) })
}

// TaskKind says when a task runs.
type TaskKind string

// The kinds of task.
const (
	// InitTask runs to its end before the program.
	InitTask TaskKind = "init"
	// SidecarTask runs beside the program.
	SidecarTask TaskKind = "sidecar"
	// CleanupTask runs once the program and its sidecars have ended.
	CleanupTask TaskKind = "cleanup"
)

// Task is a further process of a container, which shares its home, network and volumes.
// Without an Image of its own it has the container's, with that one's user, entry point and directory.
type Task struct {
	Name    string   `codec:"name"`
	Command []string `codec:"command,omitempty" json:",omitempty" setting:",command"`
	// Env, EnvKV and EnvSecret are added to the container's.
	Env             map[string]string `codec:"env,omitempty" json:",omitempty"`
	EnvKV           map[string]string `codec:"env_kv,omitempty" json:",omitempty"`
	EnvSecret       map[string]string `codec:"env_secret,omitempty" json:",omitempty" since:"2" feature:"secrets, templates and policies"`
	Image           string            `codec:"image,omitempty" json:",omitempty"`
	Entrypoint      []string          `codec:"entrypoint,omitempty" json:",omitempty" setting:",command"`
	ImageAuthKV     string            `codec:"image_auth_kv,omitempty" json:",omitempty"`
	ImageAuthSecret string            `codec:"image_auth_secret,omitempty" json:",omitempty" since:"2" feature:"secrets, templates and policies"`
	User            string            `codec:"user,omitempty" json:",omitempty"`
	Workdir         string            `codec:"workdir,omitempty" json:",omitempty"`
	StopSignal      string            `codec:"stop_signal,omitempty" json:",omitempty"`
	// Resources of a sidecar are reserved beside the program's. A step has the program's unless it asks for others.
	Resources Resources `codec:"resources" json:",omitzero" setting:",inline"`
	CPULimit  MilliCPU  `codec:"cpu_limit,omitempty" json:"MilliCPULimit,omitempty"`
	Processes int       `codec:"processes,omitempty" json:",omitempty"`
	// Timeout fails a step that has run this long.
	Timeout Duration `codec:"timeout,omitempty" json:",omitempty"`
}

// Tasks yields the init steps, the sidecars and the cleanup steps, each in their order.
func (t *Template) Tasks(yield func(TaskKind, *Task) bool) {
	kinds := [...]TaskKind{InitTask, SidecarTask, CleanupTask}
	for i, tasks := range [...][]Task{t.Inits, t.Sidecars, t.Cleanups} {
		for j := range tasks {
			if !yield(kinds[i], &tasks[j]) {
				return
			}
		}
	}
}

// TaskNames lists the tasks.
func (t *Template) TaskNames() (names []string) {
	for _, task := range t.Tasks {
		names = append(names, task.Name)
	}
	return names
}

// Programs returns the template itself, and then what each of its tasks runs.
func (t *Template) Programs() []*Template {
	programs := []*Template{t}
	for _, task := range t.Tasks {
		programs = append(programs, t.ForTask(task))
	}
	return programs
}

// ForTaskNamed is ForTask by name. The empty name stands for the program itself.
func (t *Template) ForTaskNamed(name string) (*Template, error) {
	names := t.TaskNames()
	if i := slices.Index(names, name); i >= 0 || name == "" {
		return t.Programs()[i+1], nil
	} else if len(names) == 0 {
		return nil, Errorf(NotFound, "there is no task %q; the container has no init, sidecar or cleanup", name)
	}
	return nil, Errorf(NotFound, "there is no task %q among %q.%s", name, names, DidYouMean(name, names))
}

// ForTask returns a template that runs one task as its program.
func (t Template) ForTask(task *Task) *Template {
	t.Inits, t.Sidecars, t.Cleanups, t.Checks, t.Terminal, t.Stdin = nil, nil, nil, nil, nil, false
	if task.Image != "" {
		t.Image, t.ImageAuthKV, t.ImageAuthSecret, t.Resolved.ImageDigest = task.Image, task.ImageAuthKV, task.ImageAuthSecret, t.Resolved.TaskDigests[task.Name]
		t.Entrypoint, t.User, t.Workdir, t.StopSignal, t.Capabilities = nil, "", "", "", nil
		t.Files = slices.DeleteFunc(slices.Clone(t.Files), File.IsInImage)
	}
	if t.Command = task.Command; len(task.Entrypoint) > 0 {
		t.Entrypoint = task.Entrypoint
	}
	t.User, t.Workdir, t.StopSignal = cmp.Or(task.User, t.User), cmp.Or(task.Workdir, t.Workdir), cmp.Or(task.StopSignal, t.StopSignal)
	t.Env, t.EnvKV, t.EnvSecret = task.override(t.Env, task.Env), task.override(t.EnvKV, task.EnvKV), task.override(t.EnvSecret, task.EnvSecret)
	if task.Resources.CPU != 0 {
		t.Resources.CPU, t.CPULimit = task.Resources.CPU, 0
	}
	t.Resources.Memory, t.CPULimit, t.Processes = cmp.Or(task.Resources.Memory, t.Resources.Memory), cmp.Or(task.CPULimit, t.CPULimit), cmp.Or(task.Processes, t.Processes)
	return &t
}

// override returns one of the container's maps of variables, without those that the task sets in any way, and with added.
func (task *Task) override(base, added map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, base)
	for _, own := range []map[string]string{task.Env, task.EnvKV, task.EnvSecret} {
		for name := range own {
			delete(all, name)
		}
	}
	maps.Copy(all, added)
	return all
}

// TotalResources returns the most that a container's processes have at any one time.
func (t *Template) TotalResources() Resources {
	total := t.Resources
	for _, sidecar := range t.Sidecars {
		total = total.Plus(sidecar.Resources)
	}
	for _, task := range t.Tasks {
		total = Resources{CPU: max(total.CPU, task.Resources.CPU), Memory: max(total.Memory, task.Resources.Memory)}
	}
	return total
}

// cleanupTime returns the longest that a container's tasks outlast its program.
func (t *Template) cleanupTime() (longest Duration) {
	if len(t.Sidecars) > 0 {
		longest = max(*t.Grace, Millisecond)
	}
	for _, step := range t.Cleanups {
		longest += step.Timeout
	}
	return longest
}

func (t *Template) fillTaskDefaults() {
	for kind, task := range t.Tasks {
		switch r := &task.Resources; kind {
		case SidecarTask:
			r.CPU, r.Memory = cmp.Or(r.CPU, DefaultCPU), cmp.Or(r.Memory, DefaultMemory)
		case CleanupTask:
			task.Timeout = cmp.Or(task.Timeout, DefaultCleanupTimeout)
		}
	}
}

func (t *Template) validateTasks() error {
	names := t.TaskNames()
	var seen []string
	for kind, task := range t.Tasks {
		at := FieldPath{string(kind), task.Name}
		switch {
		case len(seen) == MaxTasks:
			return at.Refuse("there are %d init, sidecar and cleanup blocks; the limit is %d", len(names), MaxTasks)
		case !partName.MatchString(task.Name):
			return at.Refuse("%q cannot name a task; %s", task.Name, partNameRule)
		case slices.Contains(seen, task.Name):
			return at.Refuse("another init, sidecar or cleanup has this name; rename one")
		case task.Image == "" && len(task.Command)+len(task.Entrypoint) == 0:
			return append(at, "command").Refuse("give what it runs, or an image of its own")
		case task.Image == "" && task.ImageAuthKV != "":
			return append(at, "image_auth_kv").Refuse("this is for an image of its own; remove it, or add image")
		case task.Image == "" && task.ImageAuthSecret != "":
			return append(at, "image_auth_secret").Refuse("this is for an image of its own; remove it, or add image")
		case kind == SidecarTask && task.Timeout != 0:
			return append(at, "timeout").Refuse("a sidecar runs for as long as the program; remove this")
		}
		seen = append(seen, task.Name)
		program := t.ForTask(task)
		if kind == CleanupTask {
			program.Command, program.Entrypoint = WithExitCode(program.Command, 0), WithExitCode(program.Entrypoint, 0)
			for name, value := range program.Env {
				program.Env[name] = WithExitCode([]string{value}, 0)[0]
			}
		}
		if err := cmp.Or(ValidateDuration(FieldPath{"timeout"}, task.Timeout, 0), program.validateProgram()); err != nil {
			return at.Wrap(err)
		}
	}
	return nil
}

// Group is how a container's tasks stand.
type Group struct {
	// Tasks lists those that have been started.
	Tasks []TaskStatus `codec:"tasks,omitempty"`
	// ProgramExit is set once the program has ended, and only the tasks are left.
	ProgramExit *Exit `codec:"program_exit,omitempty" json:",omitempty"`
}

// TaskStatus is how one task stands.
type TaskStatus struct {
	Name    string   `codec:"name"`
	Kind    TaskKind `codec:"kind"`
	Running bool     `codec:"running,omitempty"`
	// Restarts counts how often a sidecar has been started again, and Exit is how the task last ended.
	Restarts int   `codec:"restarts,omitempty" json:",omitempty"`
	Exit     *Exit `codec:"exit,omitempty" json:",omitempty"`
}

// Task returns the status of the named task, which is the zero value before that has begun. g may be nil.
func (g *Group) Task(name string) TaskStatus {
	if g != nil {
		if i := slices.IndexFunc(g.Tasks, func(s TaskStatus) bool { return s.Name == name }); i >= 0 {
			return g.Tasks[i]
		}
	}
	return TaskStatus{}
}

// IsCleaningUp reports whether the program has ended while tasks are left.
func (p Process) IsCleaningUp() bool { return p.Group != nil && p.Group.ProgramExit != nil }

// TerminalSize is that of a terminal, in characters.
type TerminalSize struct {
	Rows    uint16 `codec:"rows"`
	Columns uint16 `codec:"columns"`
}
