package agent

import (
	"errors"

	"github.com/muster-cluster/muster/internal/datadir"
	"github.com/muster-cluster/muster/server/consensus"
)

const raftDir = "raft"

// Recover is consensus.Recover for the stopped server whose data directory is given.
func Recover(dataDir string, apply bool) (consensus.Recovery, error) {
	dir, err := datadir.OpenExisting(dataDir)
	if err != nil {
		return consensus.Recovery{}, err
	}
	recovery, err := consensus.Recover(dir.Path(raftDir), dir.NodeID, apply)
	return recovery, errors.Join(err, dir.Close())
}
