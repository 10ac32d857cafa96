package server

import (
	"context"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
)

// silence records that a node has no stream, and reports whether it could.
func (l *leadership) silence(node string) bool {
	l.log.Warn("node is silent; its containers leave the catalog", "node", node)
	_, err := decide(l.ctx, l, fsm.Silence, &structs.Named{Name: node})
	return !l.failed("mark a node silent", err)
}

func (l *leadership) logs(ctx context.Context, q *structs.LogQuery) (structs.LogChunk, error) {
	c := l.fsm.State().Container(q.Container)
	if c == nil {
		return structs.LogChunk{}, structs.Errorf(structs.NotFound,
			"there is no container %q; `muster status NAME` lists those that are still on record", q.Container)
	}
	answer, err := l.dispatcher.Call(ctx, c.Node, structs.NodeCall{Logs: q})
	return answer.Logs, err
}

func (l *leadership) answer(_ context.Context, answer *structs.NodeAnswer) (structs.None, error) {
	l.dispatcher.Answer(answer)
	return structs.None{}, nil
}
