package runner

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/muster-cluster/muster/agent/node/cgroup"
	"github.com/muster-cluster/muster/agent/node/content"
	"github.com/muster-cluster/muster/agent/node/keeper"
	"github.com/muster-cluster/muster/agent/node/sandbox"
	"github.com/muster-cluster/muster/agent/node/volume"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// slowVolumes is how long a container waits for its volumes before it says so.
const slowVolumes = time.Second

func (r *Runner) newVolumeStore() *volume.Store {
	return volume.New(volume.Config{
		Node: r.cfg.Node, Dir: filepath.Join(r.store.Root(), "volumes"), Bind: r.cfg.Bind, Keys: r.cfg.Keys, MinFree: r.cfg.MinFreeDisk, Logger: r.log,
		Prefetch: r.prefetch, Report: func(ctx context.Context, report *wire.VolumeReport) error {
			_, err := rpc.ReportVolumes.Call(ctx, r.cfg.Client, report)
			return err
		},
	})
}

// Volumes names the sets that are in use on this node.
func (r *Runner) Volumes() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.volumes.Names()
}

// prefetch pulls the images of a container that is to follow its volumes here, so that it is not down for that.
func (r *Runner) prefetch(ctx context.Context, order wire.VolumeOrder) error {
	if order.Template == nil {
		return nil
	}
	context.AfterFunc(ctx, func() { r.content.Release(order.Dir) })
	if slices.ContainsFunc(order.Template.Programs(), func(p *structs.Template) bool { return p.ImageAuthSecret != "" }) {
		logins, err := rpc.Inputs.Call(ctx, r.cfg.Client, &wire.InputsQuery{Node: r.cfg.Node, Application: order.Set.Application})
		if err != nil {
			return fmt.Errorf("node %s could not run its container: %w", r.cfg.Node, err)
		}
		order.Template = order.Template.WithSecrets(logins.Secrets)
	}
	for _, program := range order.Template.Programs() {
		if program.Image == "" {
			continue
		}
		puller := r.pullerFor(order.Set.Queue, program, &content.Progress{}, order.Template, func() *structs.Login { return order.Login })
		if _, err := puller.Pull(ctx, order.Dir, program); err != nil {
			r.content.Release(order.Dir)
			return fmt.Errorf("node %s could not run its container: %w", r.cfg.Node, err)
		}
	}
	return nil
}

// preparer is the holder of a container's volumes until it has a launch.
func preparer(id string) string { return id + " (starting)" }

// attachVolumes waits for the container's turn with its volumes, fills those that are empty from its image, and gives them to its user.
func (r *Runner) attachVolumes(ctx context.Context, c *container, launch *keeper.Launch, template *structs.Template) error {
	identity := launch.Identity
	slow := time.AfterFunc(slowVolumes, func() { r.sayPreparing(c, "waiting for its volumes") })
	defer slow.Stop()
	sources, err := r.volumes.Acquire(ctx, preparer(identity.ID), identity.VolumeDir, structs.Each(template.Volumes, func(v structs.Volume) string { return v.Name }))
	if err != nil {
		return err
	}
	uid, gid, keptBelow := launch.VolumeOwner()
	for i, v := range template.Volumes {
		if err = r.seed(&launch.Spec, v, sources[i]); err == nil {
			err = volume.Own(sources[i], uid, gid, keptBelow)
		}
		if err != nil {
			return fmt.Errorf("volume %q: %w", v.Name, err)
		}
	}
	launch.SetVolumes(template, sources, structs.Each(launch.Tasks, func(task *keeper.TaskLaunch) *sandbox.Spec { return &task.Spec }))
	return nil
}

// seed gives an empty volume what the image has at its path, with the owners and modes, as Docker does.
func (r *Runner) seed(spec *sandbox.Spec, v structs.Volume, source string) error {
	if isEmpty, err := volume.IsEmpty(source); !isEmpty {
		return err
	}
	from, to := io.Pipe()
	var packing sync.WaitGroup
	defer packing.Wait()
	defer from.Close()
	packing.Go(func() { to.CloseWithError(spec.PackImageDir(v.PathInImage(), to)) })
	archive := bufio.NewReader(from)
	if _, err := archive.Peek(1); errors.Is(err, io.EOF) {
		return nil
	}
	return r.volumes.Import(source, v.Size, archive)
}

// retainVolumes is called with the lock held, for a container that may be running.
func (r *Runner) retainVolumes(id, dir string, volumes []sandbox.Volume) {
	if dir != "" {
		r.volumes.Retain(id, dir, structs.Each(volumes, func(v sandbox.Volume) string { return v.Name }))
	}
}

// releaseVolumes is for a container that has ended. A process that is stuck in the kernel may outlast that, and yet write.
func (r *Runner) releaseVolumes(c *container) {
	if c.Identity.VolumeDir == "" {
		return
	}
	id, groups, tasks := c.id(), []cgroup.Group{c.Cgroup}, cmp.Or(c.Process.Group, &structs.Group{}).Tasks
	r.helpers.Go(func() {
		for _, task := range tasks {
			if record, err := r.store.TaskRecord(id, task.Name); err == nil {
				groups = append(groups, record.Cgroup)
			}
		}
		for slices.ContainsFunc(groups, cgroup.Group.HasProcesses) && rpc.Sleep(r.lifetime, pressureInterval) { //nolint:revive // it only waits
		}
		r.volumes.Release(id)
	})
}

// judgeVolumes evicts a container that has a volume over its size. It returns how much
// those without a size have grown since the node last had room. It is called with the lock held.
func (r *Runner) judgeVolumes(c *container, isShort bool) (growth structs.Bytes) {
	var unsized structs.Bytes
	for _, use := range r.volumes.Uses(c.Identity.VolumeDir) {
		switch {
		case !slices.ContainsFunc(c.Volumes, func(v sandbox.Volume) bool { return v.Name == use.Name }):
		case use.Size == 0:
			unsized += use.Used
		case use.Used > use.Size:
			r.evict(c, fmt.Sprintf("out of disk: its volume %s took %s, over its size of %s; raise size", use.Name, use.Used, use.Size))
		}
	}
	if !isShort || c.volumesAtEase == nil {
		c.volumesAtEase = &unsized
	}
	return max(unsized-*c.volumesAtEase, 0)
}
