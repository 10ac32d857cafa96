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

// pullerFor gets the image of one of a template's programs. current returns what the template's own ImageAuthKV holds by now, or nil.
func (r *Runner) pullerFor(queue string, program *structs.Template, progress *content.Progress, whole *structs.Template, current func() *structs.Login) image.Puller {
	return image.Puller{Store: r.content, Registries: r.cfg.Registries, Roots: r.cfg.Fingerprint.Allows.PathsOf(queue), Progress: progress, Login: func() structs.Login {
		if login := current(); login != nil && program.ImageAuthKV != "" && program.ImageAuthKV == whole.ImageAuthKV {
			return *login
		}
		return program.ImageLogin()
	}}
}

// nodeFor returns the node as each of a container's programs may use it, and reports that container's downloads until ctx ends.
// It is called with the lock held.
func (r *Runner) nodeFor(ctx context.Context, c *container, template *structs.Template) func(program *structs.Template) *sandbox.Node {
	queue, progress := c.queue, &content.Progress{}
	if c.Process.Preparing != "" {
		r.helpers.Go(func() { r.reportProgress(ctx, c, progress) })
	}
	return func(program *structs.Template) *sandbox.Node {
		node := *r.node
		node.Images = r.pullerFor(queue, program, progress, template, func() *structs.Login {
			r.mu.Lock()
			defer r.mu.Unlock()
			return c.login
		})
		node.Roots, node.SharesHome = node.Images.Roots, template.Image == ""
		return &node
	}
}

func (r *Runner) reportProgress(ctx context.Context, c *container, progress *content.Progress) {
	for pause, last := firstProgressPause, ""; rpc.Sleep(ctx, pause); pause = min(2*pause, lastProgressPause) {
		if text := progress.String(); text != last {
			last = text
			r.sayPreparing(c, text)
		}
	}
}

func (r *Runner) sayPreparing(c *container, text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.preparing() && text != "" && text != c.Process.Preparing {
		c.Process.Preparing = text
		r.toReport.Add(c.id())
	}
}
