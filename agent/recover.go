package agent

import (
	"errors"

	"github.com/muster-cluster/muster/internal/datadir"
	"github.com/muster-cluster/muster/server"
)

const raftDir = "raft"

// Recover is server.Recover for the stopped server whose data directory is given.
func Recover(dataDir string, apply bool) (server.Recovery, error) {
	dir, err := datadir.OpenExisting(dataDir)
	if err != nil {
		return server.Recovery{}, err
	}
	recovery, err := server.Recover(dir.Path(raftDir), dir.NodeID, apply)
	return recovery, errors.Join(err, dir.Close())
}
