package runner

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/agent/node/keeper"
	"github.com/muster-cluster/muster/agent/node/sandbox"
	"github.com/muster-cluster/muster/agent/node/volume"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// transferVolume returns the work of an export or an import. It is called with the lock held.
func (r *Runner) transferVolume(step *wire.ExecStep, dir string) (work, error) {
	name, t := step.Volume.Volume, step.Transfer
	holder := map[bool]string{false: "an export", true: "an import"}[t.Into] + " (" + step.Session + ")"
	path, done, err := r.volumes.Borrow(holder, dir, name, volume.Access{Writes: t.Into, Alone: t.Into || !t.Live})
	if err != nil {
		return nil, err
	}
	if isEmpty, err := volume.IsEmpty(path); t.Into && !isEmpty {
		done()
		return nil, cmp.Or(err, structs.Errorf(structs.Conflict, "volume %s has files, which an import would replace; `muster volume delete %[1]s` first", step.Volume))
	}
	var size structs.Bytes
	for _, use := range r.volumes.Uses(dir) {
		if use.Name == name {
			size = use.Size
		}
	}
	return func(s *session) *structs.Exit {
		defer done()
		return s.transfer(func(in io.Reader, out io.Writer) error {
			if t.Into {
				return r.volumes.Import(path, size, in)
			}
			return volume.Export(path, out)
		})
	}, nil
}

// transferFiles returns the work of a copy from or to a container. It is called with the lock held.
func (r *Runner) transferFiles(step *wire.ExecStep, c *container, template *structs.Template) work {
	t, record := step.Transfer, c.Record
	return func(s *session) *structs.Exit {
		return s.transfer(func(in io.Reader, out io.Writer) error {
			files, err := r.filesOf(record, step.Task, template)
			if err != nil {
				return err
			} else if !t.Into {
				leftOut, err := files.Pack(t.Path, out)
				if len(leftOut) > 0 {
					s.deliver(wire.ExecReply{Stderr: fmt.Appendf(nil, "left out, since they are not the container's own: %s\n", strings.Join(leftOut, ", "))})
				}
				return err
			}
			done := func() {}
			defer func() { done() }()
			return files.Unpack(t.Path, t.Name, in, func(name string) error {
				_, release, err := r.volumes.Borrow("a copy ("+step.Session+")", record.Identity.VolumeDir, name, volume.Access{Writes: true})
				if err == nil {
					done = release
				}
				return err
			}, r.volumes.CheckRoom)
		})
	}
}

func (r *Runner) filesOf(record keeper.Record, task string, template *structs.Template) (*sandbox.Files, error) {
	record, err := r.recordOf(record, task)
	if err != nil {
		return nil, err
	}
	files := &sandbox.Files{Spec: sandbox.Spec{Account: record.Account, Volumes: record.Volumes}, Dir: r.store.Sandbox(record.Identity.ID)}
	if template != nil {
		files.Mounts = template.Mounts
	}
	if record.Runs() {
		files.PID, files.Ticks = record.Process.PID, record.Birth.Ticks
	}
	return files, nil
}

// recordOf returns that of a container's task, or with "" its own.
func (r *Runner) recordOf(own keeper.Record, task string) (keeper.Record, error) {
	if task == "" {
		return own, nil
	} else if own.Process.Group.Task(task).Name == "" {
		return own, structs.Errorf(structs.Conflict, "task %s of container %s has not begun", task, own.Identity.ID)
	}
	record, err := r.store.TaskRecord(own.Identity.ID, task)
	record.Network, record.SDK = own.Network, own.SDK
	return record, err
}

// transfer runs a copy, with the session's input and output.
func (s *session) transfer(copyFiles func(in io.Reader, out io.Writer) error) *structs.Exit {
	defer s.stdin.read.Close()
	defer context.AfterFunc(s.ctx, func() { s.stdin.read.Close() })()
	out := bufio.NewWriterSize(pieceWriter{s}, wire.MaxExecInputBytes)
	if err := cmp.Or(copyFiles(s.stdin.read, out), out.Flush()); err != nil {
		return &structs.Exit{Code: 1, Message: err.Error()}
	}
	return &structs.Exit{}
}

type pieceWriter struct{ *session }

func (w pieceWriter) Write(data []byte) (int, error) {
	for piece := range slices.Chunk(data, wire.MaxExecInputBytes) {
		w.deliver(wire.ExecReply{Stdout: slices.Clone(piece)})
	}
	return len(data), w.ctx.Err()
}
