package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"

	"github.com/muster-cluster/muster/agent/node/cgroup"
	"github.com/muster-cluster/muster/agent/node/content/artifact"
	"github.com/muster-cluster/muster/agent/node/keeper"
	"github.com/muster-cluster/muster/agent/node/sandbox"
	"github.com/muster-cluster/muster/structs"
)

// beginPreparing is called with the lock held. It works out the launch in a goroutine,
// since that may take long, and then passes it to the keeper.
func (r *Runner) beginPreparing(c *container, template *structs.Template) {
	if refusal := r.cfg.Fingerprint.Unable(template.Demands().In(c.queue)); refusal != structs.Fits {
		r.end(c, sandbox.ExitCannotStart, fmt.Sprintf("it was placed on a node that is now %s", refusal))
		return
	}
	if r.cfg.Adapt != nil {
		var err error
		if template, err = r.cfg.Adapt(template, r.store.Sandbox(c.id()).Home()); err != nil {
			r.end(c, sandbox.ExitCannotStart, err.Error())
			return
		}
	}
	var account *sandbox.Account
	if demands := template.Demands(); r.cfg.Fingerprint.GivesOwnUID(demands) {
		var err error
		if account, err = r.accounts.take(c, demands.Image); err != nil {
			r.end(c, sandbox.ExitCannotStart, err.Error())
			return
		}
	}
	ctx, cancel := context.WithCancel(r.lifetime)
	c.stopPreparing = cancel
	if c.Process.Preparing = describeFetch(template); c.hasNews() {
		r.toReport.Add(c.id())
	}
	identity, node := c.Identity, r.nodeFor(ctx, c, template)
	r.helpers.Go(func() {
		defer cancel()
		launch, err := r.prepare(ctx, node, identity, template, account)
		if err == nil {
			err = r.awaitPorts(ctx, identity, template)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		switch {
		case ctx.Err() != nil: // it has been stopped, or the next run of the agent starts over
			if c.Ended() {
				r.content.Release(identity.ID)
			}
		case errors.Is(err, errPortTaken): // that is not its fault, so it counts as lost, and its successor gets another
			r.end(c, structs.ExitUnknown, err.Error())
		case err != nil:
			r.end(c, sandbox.ExitCannotStart, err.Error())
		default:
			c.launch, c.stopPreparing = launch, nil
			r.toKeeper.Add(identity.ID)
		}
	})
}

func describeFetch(template *structs.Template) string {
	if waitsFor := sandbox.For(template).Preparing(); waitsFor != "" || len(template.Artifacts) == 0 {
		return waitsFor
	}
	return "fetching its artifacts"
}

func (r *Runner) prepare(ctx context.Context, node *sandbox.Node, identity structs.Identity, template *structs.Template, account *sandbox.Account) (*keeper.Launch, error) {
	launch := &keeper.Launch{
		Spec: sandbox.Spec{Identity: identity, Account: account}, Checks: template.Checks, LogLimit: template.LogBytes(),
		Network: r.cfg.Network.For(template, identity.Ports),
		Limits: cgroup.Limits{
			CPU: identity.Resources.CPU, CPULimit: template.CPULimit, Memory: identity.Resources.Memory, Processes: template.ProcessLimit(),
		},
	}
	if template.IsGame() {
		launch.Game, launch.SDK = template.GameServer(identity, r.cfg.Fingerprint.PublicAddress), template.SDK != ""
	}
	err := sandbox.For(template).Prepare(ctx, node, template, r.nodeEnv(template, launch.SDKPlaceholders()), &launch.Spec)
	if err == nil && len(template.Artifacts)+len(template.Files) > 0 {
		err = r.populate(ctx, node, launch, template)
	}
	return launch, err
}

// nodeEnv returns the variables that lead a container to its agent and its SDK.
func (r *Runner) nodeEnv(template *structs.Template, sdk map[string]string) map[string]string {
	agent := r.cfg.Network.Agent
	if template.HasPrivateNetwork() {
		agent = agent.Relayed()
	}
	env := agent.Env()
	maps.Copy(env, sdk)
	return env
}

// populate prepares the container's home.
func (r *Runner) populate(ctx context.Context, node *sandbox.Node, launch *keeper.Launch, template *structs.Template) error {
	id, account := launch.Identity.ID, launch.Account
	isOther := account != nil && account.UID != 0 && account.UID != os.Geteuid()
	fetcher := artifact.Fetcher{Store: r.content, Roots: node.Roots, Progress: node.Images.Progress, MayLink: isOther}
	return r.store.Stage(id, account, func(dir string) error {
		if err := fetcher.Populate(ctx, id, template, dir); err != nil || !isOther {
			return err
		}
		return checkRevisits(template, account)
	})
}

// checkRevisits explains what Spark's master would report only as a missing file.
func checkRevisits(template *structs.Template, account *sandbox.Account) error {
	for _, a := range template.Artifacts {
		if file, ok := structs.FilePath(a.URL); ok && a.Stamp != nil && a.Stamp.Revisited && !account.MayEnter(path.Dir(file)) {
			return fmt.Errorf("it runs as %s, to whom the staging directory %s is closed; "+
				"submit as %[1]s, or start the workers with the submitter's account as -hadoop-user", template.User, path.Dir(file))
		}
	}
	return nil
}
