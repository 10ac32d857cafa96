package endpoints

import (
	"bufio"
	"context"
	"io"
	"slices"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/rpc/keys"
	"github.com/muster-cluster/muster/server/membership"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

func (s *Server) bindCluster() {
	rpc.ServerStatus.Bind(s.handlers, func(context.Context, *rpc.Request[structs.None]) (wire.ServerStatus, rpc.Meta, error) {
		return s.Status(), rpc.Meta{}, nil
	})
	serveOnLeader(s, rpc.AppliedIndex, func(l *Leader, _ context.Context, _ *structs.None) (uint64, error) { return l.FSM.State().Index(), nil })
	serveMembership(s, rpc.ForgetMember, (*membership.Leader).ForgetMember)
	serveOnLeader(s, rpc.Reloaded, func(_ *Leader, _ context.Context, r *wire.Reload) (none structs.None, _ error) {
		if r.Failed { // so that the record has this result
			return none, structs.Errorf(structs.Invalid, "the agent has kept its settings; its log says why")
		}
		return none, nil
	})
	s.bindKeys()
}

func (s *Server) bindOperator() {
	rpc.RaftPeers.Bind(s.handlers, func(context.Context, *rpc.Request[structs.None]) (view.ClusterHealth, rpc.Meta, error) {
		return membership.NamedPeers(s.Node, s.cfg.Gossip), rpc.Meta{}, nil
	})
	serveOnLeader(s, rpc.ClusterHealth, func(l *Leader, ctx context.Context, _ *structs.None) (view.ClusterHealth, error) {
		return l.Members.Health(ctx), nil
	})
	serveMembership(s, rpc.RemovePeer, (*membership.Leader).RemovePeer)
	serveMembership(s, rpc.TransferLeader, (*membership.Leader).TransferLeader)
	serveMembership(s, rpc.MayLeave, (*membership.Leader).MayLeave)
	serveRead(s, rpc.Audit, (*fsm.State).Audit, always[wire.AuditQuery](fsm.AuditTrail))
	s.bindBackups()
}

func (s *Server) bindKeys() {
	if s.cfg.Keys != nil {
		s.handlers.SetOrigins(s.originOf)
	}
	rpc.Enrol.Bind(s.handlers, func(ctx context.Context, req *rpc.Request[structs.Member], send func([]byte) error) error {
		return s.asLeader(ctx, func(ctx context.Context, l *Leader) error { return l.Members.KeepEnrolled(ctx, req.Body, send) })
	})
	serveMembership(s, rpc.Depart, (*membership.Leader).Depart)
	serveMembership(s, rpc.RemoveNode, (*membership.Leader).RemoveNode)
}

// originOf believes a server's name without an enrolment, since servers call each other before there is a log.
func (s *Server) originOf(p keys.Peer) (rpc.Origin, error) {
	switch e := s.FSM.State().Enrolment(p.Name); {
	case p.Key != "" && !e.Bars(p.Key) && (p.Server || e.Binds(p.Key)):
		return rpc.Origin{Node: p.Name, Server: p.Server}, nil
	case s.leader() == nil:
		return rpc.Origin{}, s.Redirect() // this server may be behind
	}
	return rpc.Origin{}, structs.Errorf(structs.Denied, "Permission denied: node %q is not enrolled in the cluster; see its agent's log", p.Name)
}

func (s *Server) bindBackups() {
	rpc.SaveBackup.Bind(s.handlers, func(ctx context.Context, _ *rpc.Request[structs.None], send func(wire.BackupPiece) error) error {
		state, err := s.readableState(ctx, fsm.AllNodes, rpc.Options{Consistency: rpc.Consistent})
		if err != nil {
			return err
		}
		out := bufio.NewWriterSize(pieceWriter{state.Index(), send}, wire.MaxBackupPieceBytes)
		if err := state.WriteBackup(out); err != nil {
			return err
		}
		return out.Flush()
	})
	serveWrite(s, rpc.UploadBackup, fsm.Upload)
	// The leader tries the backup first, so that one that cannot be read never reaches the others.
	servePreparedWrite(s, rpc.RestoreBackup, fsm.Restore, func(_ context.Context, _ *rpc.Caller, in *wire.Restoring) error {
		if state := s.FSM.State(); state.Cluster().RestoredFrom != in.Upload {
			_, err := state.Uploaded(in.Upload)
			return err
		}
		return nil // this is a repeat, which its receipt answers
	})
}

type pieceWriter struct {
	index uint64
	send  func(wire.BackupPiece) error
}

func (w pieceWriter) Write(data []byte) (int, error) {
	return len(data), w.send(wire.BackupPiece{Index: w.index, Data: slices.Clone(data)})
}

// Backup returns the index of this server's state and a function that writes that state, or 0 if it has not caught up.
func (s *Server) Backup() (index uint64, write func(io.Writer) error) {
	if !s.CaughtUp() {
		return 0, nil
	}
	state := s.FSM.State()
	return state.Index(), state.WriteBackup
}
