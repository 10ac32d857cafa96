package keeper

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster-cluster/muster/agent/node/network"
	"github.com/muster-cluster/muster/agent/node/sandbox"
	"github.com/muster-cluster/muster/internal/datadir"
	"github.com/muster-cluster/muster/structs"
)

// A container with tasks passes through its init steps, its program with the sidecars, the sidecars' stop,
// and its cleanup steps. Each task is a container of the keeper's too, with a directory within its parent's.

// A sidecar that ends is started again after a pause, which doubles unless it had run for stableSidecar.
const firstSidecarPause, lastSidecarPause, stableSidecar = 250 * time.Millisecond, 30 * time.Second, time.Minute

// group is how far a container is with its tasks.
type group struct {
	// launch is nil for an orphan, which starts nothing more: no environment is kept on disk.
	launch *Launch
	// waiting has the tasks that have yet to be started, in order, and running those that have not ended.
	waiting []*TaskLaunch
	running map[string]*container
	pauses  map[string]time.Duration
	// busy holds everything up, while its network is connected or its tasks are adopted.
	busy bool
	// begun is set once the program has been tried, and exit once it has ended.
	begun bool
	exit  *structs.Exit
	// failure is that of the first task that the container cannot do without.
	failure *structs.Exit
}

func newGroup(launch *Launch) *group {
	g := &group{launch: launch, running: map[string]*container{}, pauses: map[string]time.Duration{}}
	if launch != nil {
		g.waiting = slices.Clone(launch.Tasks)
	}
	return g
}

// take returns the next task if it is of that kind, or else nil.
func (g *group) take(kind structs.TaskKind) (task *TaskLaunch) {
	if len(g.waiting) > 0 && g.waiting[0].Kind == kind {
		task, g.waiting = g.waiting[0], g.waiting[1:]
	}
	return task
}

func (g *group) fail(exit structs.Exit) { g.failure = cmp.Or(g.failure, &exit) }

// startGroup makes what the tasks share. The container has no process of its own until its init steps have passed.
func (k *keeper) startGroup(c *container, launch *Launch) {
	c.group, c.Process.Group, k.live[c.Identity.ID] = newGroup(launch), &structs.Group{}, c
	err := k.store.write(c.Record)
	if err == nil {
		err = k.makeSurroundings(c, launch)
	}
	connected := func(err error) {
		if c.group.busy = false; err != nil {
			c.group.fail(structs.Exit{Code: sandbox.ExitCannotStart, Message: err.Error()})
		}
		k.advance(c)
	}
	if err != nil || c.network == nil {
		connected(err)
		return
	}
	c.group.busy = true
	go func(id string, private *network.Network) {
		err := k.connect(id, private)
		k.tasks <- func() { connected(err) }
	}(c.Identity.ID, c.network)
}

// advance takes the next step, if nothing that it must wait for runs.
func (k *keeper) advance(c *container) {
	g := c.group
	switch {
	case g.busy || len(g.running) > 0 || g.begun && g.exit == nil:
	case g.begun:
		if step := g.take(structs.CleanupTask); step != nil && !k.closing {
			step.Argv, step.Env = structs.WithExitCode(step.Argv, g.exit.Code), structs.WithExitCode(step.Env, g.exit.Code)
			step.Env = append(step.Env, fmt.Sprintf("%s=%d", structs.EnvExitCode, g.exit.Code))
			k.startTask(c, step)
		} else {
			k.release(c, g.outcome())
		}
	case g.failure != nil || c.terminated || k.closing:
		c.gone, c.Process.Preparing, g.busy = true, "", true
		k.release(c, *cmp.Or(g.failure, &structs.Exit{Code: structs.ExitUnknown, Message: "it was stopped before it started"}))
	default:
		if step := g.take(structs.InitTask); step != nil {
			c.Process.Preparing = fmt.Sprintf("running its init step %s, whose output `muster logs -task %[1]s %s` shows", step.Name, c.Identity.ID)
			k.startTask(c, step)
		} else {
			k.startProgram(c)
		}
	}
}

// outcome is the program's exit, unless that hides a task's failure.
func (g *group) outcome() structs.Exit {
	g.busy = true // nothing follows
	switch {
	case g.failure == nil:
		return *g.exit
	case g.exit.Code == 0 || g.exit.Message == g.failure.Message:
		return *g.failure
	}
	return structs.Exit{Code: g.exit.Code, Message: strings.TrimPrefix(g.exit.Message+"; then "+g.failure.Message, "; ")}
}

func (k *keeper) startProgram(c *container) {
	g := c.group
	g.begun, c.Process.Preparing = true, ""
	if err := k.launch(c, g.launch); err != nil {
		k.failToStart(c, err)
		return
	}
	for sidecar := g.take(structs.SidecarTask); sidecar != nil; sidecar = g.take(structs.SidecarTask) {
		k.startTask(c, sidecar)
	}
}

func (k *keeper) startTask(c *container, launch *TaskLaunch) {
	id := TaskID(c.Identity.ID, launch.Name)
	task := &container{parent: c, task: launch, hint: launch.Hint, Record: launch.record()}
	task.Identity, task.Task = structs.Identity{ID: id}, launch.Name
	c.group.running[launch.Name] = task
	k.noteTask(task, func(s *structs.TaskStatus) {
		if s.Name != "" {
			s.Restarts++
		}
		s.Name, s.Kind, s.Running = launch.Name, launch.Kind, true
	})
	launch.FillIn(c.SDKEnv())
	err := cmp.Or(ignoreExisting(mkdirPassable(filepath.Dir(k.store.Dir(id)))), ignoreExisting(mkdirPassable(k.store.Dir(id))))
	if err == nil {
		err = k.launch(task, &launch.Launch)
	}
	if err != nil {
		k.failToStart(task, err)
	} else if launch.Timeout > 0 {
		task.steps = append(task.steps, k.after(launch.Timeout.Std(), func() { task.kill("killed at its timeout of " + launch.Timeout.String()) }))
	}
}

func ignoreExisting(err error) error {
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// noteTask changes a task's status in its container's record, which it replaces since messages share it.
func (k *keeper) noteTask(task *container, change func(*structs.TaskStatus)) {
	c := task.parent
	status := new(*c.Process.Group)
	status.Tasks = slices.Clone(status.Tasks)
	i := slices.IndexFunc(status.Tasks, func(s structs.TaskStatus) bool { return s.Name == task.Task })
	if i < 0 {
		i, status.Tasks = len(status.Tasks), append(status.Tasks, structs.TaskStatus{})
	}
	change(&status.Tasks[i])
	c.Process.Group = status
	k.save(c.Record)
	k.tell(c.latest())
}

// taskEnded follows the removal of a task's cgroup.
func (k *keeper) taskEnded(task *container) {
	c, exit := task.parent, *task.Process.Exit
	g, status := c.group, c.Process.Group.Task(task.Task)
	delete(g.running, task.Task)
	k.noteTask(task, func(s *structs.TaskStatus) { s.Running, s.Exit = false, &exit })
	blamed := structs.Exit{Code: exit.Code, Message: strings.TrimSuffix(fmt.Sprintf("%s %s failed: %s", status.Kind, task.Task, exit.Message), ": ")}
	switch {
	case status.Kind != structs.SidecarTask:
		if exit.Code != 0 {
			g.fail(blamed)
		}
	case task.Process.StartedAt == 0 && status.Restarts == 0 && (c.game == nil || !c.game.held()):
		// It could not be run at all, so the container is not what was asked for.
		g.fail(blamed)
		c.kill(blamed.Message)
	case g.exit == nil && g.launch != nil:
		k.restartSidecar(task)
	}
	k.advance(c)
}

func (k *keeper) restartSidecar(ended *container) {
	c := ended.parent
	pause := min(2*c.group.pauses[ended.Task], lastSidecarPause)
	if pause == 0 || ended.Process.StartedAt != 0 && ended.EndedAt.Sub(ended.Process.StartedAt).Std() > stableSidecar {
		pause = firstSidecarPause
	}
	c.group.pauses[ended.Task] = pause
	trees := k.store.Sandbox(ended.Identity.ID).Trees()
	c.steps = append(c.steps, time.AfterFunc(pause, func() {
		for _, tree := range trees {
			_ = datadir.RemoveTree(tree) // the start fails if anything is left, and says so
		}
		k.tasks <- func() {
			if !c.gone && !k.closing {
				k.startTask(c, ended.task)
			}
		}
	}))
	c.steps = c.steps[max(0, len(c.steps)-4*structs.MaxTasks):] // older ones have fired, or do no harm
}

// programEnded follows the removal of the program's cgroup.
func (k *keeper) programEnded(c *container, exit structs.Exit) {
	g := c.group
	if g.exit = &exit; c.Process.StartedAt == 0 {
		g.waiting = nil // there is nothing to clean up after
	}
	c.Process.Group = &structs.Group{Tasks: c.Process.Group.Tasks, ProgramExit: g.exit}
	k.save(c.Record)
	k.tell(c.latest())
	order := cmp.Or(c.Stop, c.Identity.DefaultStop, &structs.StopOrder{Grace: structs.DefaultGrace})
	for _, task := range g.running {
		task.Stop = &structs.StopOrder{Grace: order.Grace}
		k.carryOutStop(task)
	}
	k.limitCleanup(c, c.Stop)
	k.advance(c)
}

// limitCleanup ends a container's tasks once an order's time for them is over. order may be nil.
func (k *keeper) limitCleanup(c *container, order *structs.StopOrder) {
	g := c.group
	if g == nil || g.exit == nil || order == nil || order.Cleanup == 0 {
		return
	}
	c.steps = append(c.steps, k.after(order.Cleanup.Std(), func() {
		reason := fmt.Sprintf("its stop left %s for its tasks", order.Cleanup)
		if step := g.take(structs.CleanupTask); step != nil {
			g.waiting = nil
			g.fail(structs.Exit{Code: sandbox.ExitCannotStart, Message: fmt.Sprintf("cleanup %s did not run, since %s", step.Name, reason)})
		}
		for _, task := range g.running {
			task.kill("killed, since " + reason)
		}
	}))
}

// initSteps returns what runs in the program's place before that has begun, and gets its signals.
func (c *container) initSteps() map[string]*container {
	if c.group == nil || c.group.begun {
		return nil
	}
	return c.group.running
}

// adoptGroup takes over the tasks of a dead keeper's container, and then calls adopt if its program had begun.
func (k *keeper) adoptGroup(c *container) {
	g := newGroup(nil)
	c.group, g.busy, g.begun, k.live[c.Identity.ID] = g, true, c.Process.PID != 0, c
	for _, status := range c.Process.Group.Tasks {
		if record, err := k.store.TaskRecord(c.Identity.ID, status.Name); err == nil && record.Process.PID != 0 && !record.Ended() && record.Birth.BootID == k.bootID {
			g.running[status.Name] = &container{parent: c, Record: record}
			k.adopt(g.running[status.Name])
		}
	}
	if g.busy = false; g.begun {
		k.adopt(c)
		return
	}
	g.fail(unseen("its keeper or its machine died before its program started"))
	c.kill("killed, since its keeper died")
	k.advance(c)
}
