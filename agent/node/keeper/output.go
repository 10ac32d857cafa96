package keeper

import (
	"github.com/muster-cluster/muster/agent/node/logs"
	"github.com/muster-cluster/muster/structs/wire"
)

// Output reads a container's log.
func (s Store) Output(q *wire.LogQuery) (wire.LogChunk, error) {
	if err := checkID(q.Container); err != nil {
		return wire.LogChunk{}, err
	}
	return logs.Read(s.Dir(q.Container), q)
}
