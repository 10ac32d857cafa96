package rpc

import (
	"cmp"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// The methods about volumes.
var (
	Volumes       = Read[wire.VolumeQuery, []view.VolumeStatus]{declare("Volume.List", viewsWork[wire.VolumeQuery]), those(seesVolume)}
	CreateVolume  = Write[wire.VolumeChange, structs.None]{declare("Volume.Create", mayChangeVolumes).audited(describeVolumeChange("volume create"))}
	MoveVolumes   = Write[wire.VolumeChange, structs.None]{declare("Volume.Move", mayChangeVolumes).audited(describeVolumeChange("volume move"))}
	DeleteVolumes = Write[wire.VolumeChange, []view.VolumeStatus]{declare("Volume.Delete", mayChangeVolumes).audited(describeVolumeChange("volume delete"))}

	// TransferVolume is one step of an export or an import.
	TransferVolume = LeaderCall[wire.ExecStep, wire.ExecReply]{declare("Volume.Transfer", mayTransferVolume).audited(describeExecStep)}

	ReportVolumes = Write[wire.VolumeReport, structs.None]{
		declare("Node.ReportVolumes", nodeItself(func(r *wire.VolumeReport) string { return r.Node })),
	}
)

func seesVolume(c *Caller, v view.VolumeStatus) bool { return c.Allows(acl.Queue, v.Queue, acl.Read) }

func mayChangeVolumes(c *Caller, q *wire.VolumeChange) error {
	return cmp.Or(mayManage(c, q.Name.Application), mayUseVolumes(c, q.Name.Application))
}

func mayTransferVolume(c *Caller, step *wire.ExecStep) error {
	return mayChangeVolumes(c, &wire.VolumeChange{Name: *cmp.Or(step.Volume, &structs.VolumeName{})})
}

// mayUseVolumes is mayManage for volumes, which keep their owner when their application is gone. Whoever
// took its name next would otherwise get its data.
func mayUseVolumes(c *Caller, application string) error {
	for _, set := range c.Records.VolumeSets(application) {
		if err := mayManageOwned(c, set.Queue, set.User, "the volumes "+set.Name()); err != nil {
			return err
		}
	}
	return nil
}
