package keeper

import (
	"github.com/muster-cluster/muster/agent/node/logs"
	"github.com/muster-cluster/muster/structs"
)

// Output reads a container's log.
func (s Store) Output(q *structs.LogQuery) (structs.LogChunk, error) {
	if err := checkID(q.Container); err != nil {
		return structs.LogChunk{}, err
	}
	return logs.Read(s.Dir(q.Container), q)
}
