package runner

import (
	"context"
	"time"

	"github.com/muster-cluster/muster/agent/node/content"
	"github.com/muster-cluster/muster/agent/node/image"
	"github.com/muster-cluster/muster/agent/node/sandbox"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

// Each report is an entry in the log, so the pause between reports of progress doubles from the first to the last.
const firstProgressPause, lastProgressPause = 500 * time.Millisecond, 30 * time.Second

// nodeFor returns the node as one container may use it, and reports that container's downloads until ctx ends.
// It is called with the lock held.
func (r *Runner) nodeFor(ctx context.Context, c *container, template *structs.Template) *sandbox.Node {
	node, progress := *r.node, &content.Progress{}
	node.Roots = r.cfg.Fingerprint.Allows.PathsOf(c.queue)
	node.Images = image.Puller{Store: r.content, Registries: r.cfg.Registries, Roots: node.Roots, Progress: progress, Login: func() structs.Login {
		r.mu.Lock()
		defer r.mu.Unlock()
		if c.login != nil {
			return *c.login
		}
		return template.ImageLogin()
	}}
	if c.Process.Preparing != "" {
		r.helpers.Go(func() { r.reportProgress(ctx, c, progress) })
	}
	return &node
}

func (r *Runner) reportProgress(ctx context.Context, c *container, progress *content.Progress) {
	for pause := firstProgressPause; rpc.Sleep(ctx, pause); pause = min(2*pause, lastProgressPause) {
		text := progress.String()
		r.mu.Lock()
		if c.preparing() && text != "" && text != c.Process.Preparing {
			c.Process.Preparing = text
			r.toReport.Add(c.id())
		}
		r.mu.Unlock()
	}
}
