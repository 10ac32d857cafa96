package endpoints

import (
	"context"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func (s *Server) bindVolumes() {
	serveRead(s, rpc.Volumes, (*fsm.State).Volumes, always[wire.VolumeQuery](fsm.CatalogAndWork))
	serveWrite(s, rpc.CreateVolume, fsm.CreateVolume)
	serveWrite(s, rpc.MoveVolumes, fsm.MoveVolumes)
	serveWrite(s, rpc.DeleteVolumes, fsm.DeleteVolumes)
	serveWrite(s, rpc.ReportVolumes, fsm.ReportVolumes)
	serveOnLeader(s, rpc.TransferVolume, (*Leader).transferVolume)
}

func (l *Leader) transferVolume(ctx context.Context, step *wire.ExecStep) (wire.ExecReply, error) {
	if step.Volume == nil {
		return wire.ExecReply{}, structs.Errorf(structs.Invalid, "the step names no volume")
	}
	set := l.FSM.State().VolumeSet(step.Volume.Application, *step.Volume.Index)
	if set == nil {
		return wire.ExecReply{}, structs.NoSuchVolume(*step.Volume)
	} else if _, exists := set.Volume(step.Volume.Volume); !exists {
		return wire.ExecReply{}, structs.NoSuchVolume(*step.Volume)
	}
	if step.Starts() {
		l.Log.Info("copying a volume", "volume", step.Volume.String(), "import", step.Transfer.Into)
	}
	answer, err := l.Dispatcher.Call(ctx, set.Node, wire.NodeCall{Exec: step, VolumeDir: set.Dir()})
	return answer.Exec, err
}
