package runner

import "context"

// freeFiles removes the containers that have ended and that the leader has
// forgotten. It has its own loop, since a large directory takes long.
func (r *Runner) freeFiles(ctx context.Context) {
	for {
		select {
		case <-r.toFree.filled:
		case <-ctx.Done():
			return
		}
		for _, id := range r.toFree.Take() {
			if c := r.drop(id); c != nil {
				r.removeFiles(c)
			}
			if ctx.Err() != nil {
				return
			}
		}
	}
}

// drop takes a container out of the table if nobody needs it any more.
func (r *Runner) drop(id string) *container {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.containers[id]
	if c == nil || !c.forgotten || !c.exitReported {
		return nil
	}
	delete(r.containers, id)
	return c
}

func (r *Runner) removeFiles(c *container) {
	if err := r.store.Remove(c.id()); err != nil {
		r.log.Warn("could not remove a container's files", "container", c.id(), "error", err)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.uids.release(c)
}
