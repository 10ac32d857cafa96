package runner

import (
	"context"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// answer serves one call that the leader has relayed. The leader bounds how many are open.
func (r *Runner) answer(ctx context.Context, call wire.NodeCall) {
	var err error
	answer := &wire.NodeAnswer{Node: r.cfg.Node, ID: call.ID}
	switch {
	case call.Logs != nil:
		answer.Logs, err = r.logs(ctx, call.Logs)
	case call.Usage != nil:
		answer.Usage = r.usage(ctx, call.Usage)
	case call.Meters != nil:
		answer.Meters = r.meters(call.Meters)
	case call.Exec != nil:
		answer.Exec, err = r.exec(ctx, call)
	default:
		err = structs.Errorf(structs.Conflict, "node %q does not know this call; upgrade its agent", r.cfg.Node)
	}
	answer.Error = structs.AsError(err)
	if _, err := rpc.Answer.Call(ctx, r.cfg.Client, answer); err != nil && ctx.Err() == nil {
		r.log.Debug("could not answer the leader's call", "error", err)
	}
}

// maxOwnLogReads is as many as the leader relays to a node. Any more take that way.
const maxOwnLogReads = 1024

// OwnLogs answers a query that was made to this node's agent, if the container is here and the leader allows it for the caller in ctx.
// Otherwise it reports false, and the leader is to answer, or to say why not.
func (r *Runner) OwnLogs(ctx context.Context, q wire.LogQuery) (_ wire.LogChunk, answered bool) {
	r.mu.Lock()
	isHere := r.containers[q.Container] != nil
	r.mu.Unlock()
	defer r.ownLogReads.Add(-1)
	if r.ownLogReads.Add(1) > maxOwnLogReads || !isHere || !r.InTouch() || q.Normalize() != nil {
		return wire.LogChunk{}, false
	}
	if node, err := rpc.LocateLogs.Call(ctx, r.cfg.Client, new(q)); err != nil || structs.Fold(node) != structs.Fold(r.cfg.Node) {
		return wire.LogChunk{}, false
	}
	// Run waits for this read before it closes the watcher of output.
	r.ownLogs.RLock()
	defer r.ownLogs.RUnlock()
	if r.lifetime.Err() != nil {
		return wire.LogChunk{}, false
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.lifetime, cancel)()
	chunk, err := r.logs(ctx, &q)
	return chunk, err == nil
}

// logs returns as soon as there is output, the container has ended, or the wait is over.
func (r *Runner) logs(ctx context.Context, q *wire.LogQuery) (wire.LogChunk, error) {
	ctx, cancel := context.WithTimeout(ctx, q.Wait.Std())
	defer cancel()
	var written <-chan struct{}
	for {
		r.mu.Lock()
		c := r.containers[q.Container]
		if c == nil { // the call has just missed its arrival or its removal, as the next will show
			r.mu.Unlock()
			return wire.LogChunk{}, nil
		}
		// The end is noted before the files are read, so that no last words are missed.
		started, ended, changed := c.Process.StartedAt != 0, c.Ended(), c.changed.next()
		if task := c.Process.Group.Task(q.Task); q.Task != "" {
			started, ended = task.Name != "", ended || task.Exit != nil && task.Kind != structs.SidecarTask
		}
		r.mu.Unlock()

		chunk, err := r.store.Output(q)
		chunk.Done = ended && !chunk.More
		if err != nil || ended || len(chunk.Stdout)+len(chunk.Stderr) > 0 || chunk.Sought || ctx.Err() != nil {
			return chunk, err
		}
		if started && written == nil {
			var unwatch func()
			written, unwatch = r.output.watch(r.store.LogDir(q))
			defer unwatch()
			continue // it may have written before the watch began
		}
		select {
		case <-written:
		case <-changed:
		case <-ctx.Done():
		}
	}
}
