package command

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

var _ = declare(sectionWork,
	command{
		name: "volume list", arguments: "[NAME]", summary: "List all volumes, or those of a fleet or job", setup: listVolumes,
		examples: []string{"muster volume list", "muster volume list db -json"},
	},
	command{
		name: "volume move", arguments: "VOLUME [NODE]", summary: "Move the volumes of one index, and its container, to another node", setup: moveVolumes,
		examples: []string{"muster volume move db/0 node-2", "muster volume move db/0 -cancel"},
	},
	command{
		name: "volume export", arguments: "VOLUME FILE", summary: "Save a volume as a tar", setup: exportVolume,
		examples: []string{"muster volume export db/0/data db.tar", "muster volume export db/0/data - | zstd > db.tar.zst"},
	},
	command{
		name: "volume import", arguments: "VOLUME FILE", summary: "Fill an empty volume from a tar", setup: importVolume,
		examples: []string{"muster volume import db/0/data db.tar.zst"},
	},
	command{
		name: "volume delete", arguments: "VOLUME", summary: "Delete a volume, or all of an index or an application, with the data", setup: deleteVolumes,
		examples: []string{"muster volume delete db/0/data", "muster volume delete db"},
	},
)

func listVolumes(in *invocation) action {
	asJSON := in.jsonFlag()
	return in.connect(0, 1, func() error {
		volumes, err := in.volumesNamed(append(in.args, "")[0])
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(in.stdout, volumes)
		case len(volumes) == 0:
			in.say("There are no volumes; a volume block in a fleet or a job makes one.")
			return nil
		}
		t := newTable(in.stdout, "Volume", "Node", "Used", "Size", "Container", "Note")
		defer t.end()
		for _, v := range volumes {
			size := "-"
			if v.SizeBytes > 0 {
				size = structs.Bytes(v.SizeBytes).String()
			}
			t.row(v.FullName(), v.Node, structs.Bytes(v.UsedBytes).String(), size, cmp.Or(v.Container, "-"), describeVolume(v))
		}
		return nil
	})
}

func describeVolume(v api.VolumeStatus) string {
	return strings.Join(slices.DeleteFunc([]string{v.Trouble, v.Moving, v.MoveFailure}, func(s string) bool { return s == "" }), "; ")
}

// volumesNamed takes any form of a name, or "" for all. A name that stands for none is an error.
func (in *invocation) volumesNamed(text string) (volumes []api.VolumeStatus, err error) {
	var name structs.VolumeName
	if text != "" {
		if name, err = structs.ParseVolumeName(text); err != nil {
			return nil, err
		}
	}
	volumes, _, err = in.client.Volumes(in.ctx, name.Application, api.Query{})
	volumes = slices.DeleteFunc(volumes, func(v api.VolumeStatus) bool {
		return name.Index != nil && v.Index != *name.Index || name.Volume != "" && v.Name != name.Volume
	})
	if err == nil && text != "" && len(volumes) == 0 {
		return nil, structs.NoSuchVolume(name)
	}
	return volumes, err
}

func moveVolumes(in *invocation) action {
	detach := in.flags.Bool("detach", false, "return once the move is recorded")
	cancel := in.flags.Bool("cancel", false, "call off the move, and leave the volumes where they are")
	return in.connect(1, 2, func() error {
		name, node := in.args[0], append(in.args, "")[1]
		before, err := in.volumesNamed(name)
		switch {
		case err != nil:
			return err
		case *cancel && (node != "" || *detach):
			return in.misused("-cancel takes neither a node nor -detach")
		case *cancel:
			if err = in.client.CancelMove(in.ctx, name); err == nil {
				in.say("%s: stays on node %s", name, before[0].Node)
			}
			return err
		}
		if err := in.client.MoveVolumes(in.ctx, name, node); err != nil || *detach {
			return err
		}
		return in.awaitMove(name, before[0].Node)
	})
}

func (in *invocation) awaitMove(name, from string) error {
	b, began := newBoard(in.stdout), time.Now()
	defer b.stop()
	for {
		var volumes []api.VolumeStatus
		err := in.follower().Persist(in.ctx, func() (err error) {
			volumes, err = in.volumesNamed(name)
			return err
		})
		if err != nil {
			return err
		}
		switch v := volumes[0]; {
		case v.Node == from && v.MoveFailure != "":
			return fmt.Errorf("%s: %s; it stays on node %s", name, v.MoveFailure, from)
		case v.Node == from && v.Moving == "":
			return fmt.Errorf("%s: somebody has called off the move; it stays on node %s", name, from)
		case v.Moving == "":
			b.say(fmt.Sprintf("%s: moved from node %s to node %s", name, from, v.Node))
			return nil
		default:
			b.set(name, name+": "+describeVolume(v), began)
		}
		if !rpc.Sleep(in.ctx, drainPollEvery) {
			return in.ctx.Err()
		}
	}
}

func exportVolume(in *invocation) action {
	live := in.flags.Bool("live", false, "copy it even while a container has it; files that change meanwhile may not fit together")
	return in.connect(2, 2, func() error {
		name, file := in.args[0], in.args[1]
		if file == "-" && isTerminal(in.stdout) {
			return in.misused("a tar is not for a terminal; name a file, or use a pipe")
		} else if slices.Contains([]string{".gz", ".tgz", ".zst", ".bz2", ".xz", ".zip"}, filepath.Ext(file)) {
			return in.misused("it writes a plain tar; to compress that, give - and use a pipe")
		}
		in.catchInterrupt()
		meter := in.newMeter("exporting " + name)
		export := func(to io.Writer) error {
			return in.client.ExportVolume(in.ctx, name, *live, io.MultiWriter(to, meter))
		}
		if file == "-" {
			return meter.end(export(in.stdout), "exported "+name)
		}
		return meter.end(saveFile(file, export), "exported "+name)
	})
}

func importVolume(in *invocation) action {
	node := in.flags.String("node", "", "the `node` on which to make the volume, if its index has none yet")
	return in.connect(2, 2, func() error {
		name, from := in.args[0], in.stdin
		if in.args[1] != "-" {
			file, err := os.Open(in.args[1])
			if err != nil {
				return err
			}
			defer file.Close()
			from = file
		}
		_, missing := in.volumesNamed(name)
		if missing != nil || *node != "" {
			if err := in.client.CreateVolume(in.ctx, name, *node); err != nil {
				return err
			}
		}
		in.catchInterrupt()
		meter := in.newMeter("importing " + name)
		err := meter.end(in.client.ImportVolume(in.ctx, name, io.TeeReader(from, meter)), "imported "+name)
		if err != nil && structs.CodeOf(missing) == structs.NotFound {
			in.deleteUnwanted(name)
		}
		return err
	})
}

// deleteUnwanted undoes the making of a volume, unless a container may have written to it since. If that fails, an empty one stays.
func (in *invocation) deleteUnwanted(text string) {
	ctx := context.WithoutCancel(in.ctx)
	name, _ := structs.ParseVolumeName(text) // it has been made
	app, _, err := in.client.Application(ctx, name.Application, api.Query{})
	if err == nil && (*name.Index >= app.Count || app.State == api.StateStopped) {
		_, _ = in.client.DeleteVolumes(ctx, text, false)
	}
}

func deleteVolumes(in *invocation) action {
	force := in.flags.Bool("force", false, "end a container that has it, or give up its data on a silent node; its index then starts empty")
	in.jsonFlag()
	return in.connect(1, 1, func() error {
		deleted, err := in.client.DeleteVolumes(in.ctx, in.args[0], *force)
		if err == nil {
			err = announce(in, deleted)
		}
		for _, v := range deleted {
			in.say("volume %s: deleted; node %s removes its files", v.FullName(), v.Node)
		}
		return err
	})
}

// meter counts the bytes of a copy, and shows them on standard error, since the output may be the copy itself.
type meter struct {
	board *board
	doing string
	began time.Time
	bytes atomic.Int64
}

func (in *invocation) newMeter(doing string) *meter {
	return &meter{board: newBoard(in.stderr), doing: doing, began: time.Now()}
}

func (m *meter) Write(data []byte) (int, error) {
	m.board.set("", fmt.Sprintf("%s: %s", m.doing, structs.Bytes(m.bytes.Add(int64(len(data))))), m.began)
	return len(data), nil
}

// end passes on the copy's failure, or else says what is done, unless that is "".
func (m *meter) end(err error, done string) error {
	m.board.drop(func(string) bool { return true })
	if err == nil && done != "" {
		m.board.say(fmt.Sprintf("%s: %s", done, structs.Bytes(m.bytes.Load())))
	}
	m.board.stop()
	return err
}
