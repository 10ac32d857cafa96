package endpoints

import (
	"bufio"
	"context"
	"io"
	"slices"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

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
