package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"

	"github.com/muster-cluster/muster/agent/node/cgroup"
	"github.com/muster-cluster/muster/agent/node/keeper"
	"github.com/muster-cluster/muster/structs"
)

const systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// beginPreparing is called with the lock held. It works out the launch in a goroutine,
// since that may take long, and then passes it to the keeper.
func (r *Runner) beginPreparing(c *container, template *structs.Template) {
	if refusal := r.cfg.Fingerprint.Unable(template.Demands()); refusal != structs.Fits {
		r.end(c, keeper.ExitCannotStart, fmt.Sprintf("it was placed on a node that is now %s", refusal))
		return
	}
	if r.cfg.Adapt != nil {
		var err error
		if template, err = r.cfg.Adapt(template, r.store.Home(c.id())); err != nil {
			r.end(c, keeper.ExitCannotStart, err.Error())
			return
		}
	}
	var account *keeper.Account
	if template.User == "" && r.cfg.Fingerprint.OwnUIDs {
		var err error
		if account, err = r.uids.take(c); err != nil {
			r.end(c, keeper.ExitCannotStart, err.Error())
			return
		}
	}
	ctx, cancel := context.WithCancel(r.lifetime)
	c.stopPreparing = cancel
	if c.Process.Preparing = describeFetch(template); c.hasNews() {
		r.toReport.Add(c.id())
	}
	identity := c.Identity
	r.helpers.Go(func() {
		defer cancel()
		launch, err := r.prepare(ctx, identity, template, account)
		if err == nil {
			err = awaitPorts(ctx, identity, template)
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
			r.end(c, keeper.ExitCannotStart, err.Error())
		default:
			c.launch, c.stopPreparing = launch, nil
			r.toKeeper.Add(identity.ID)
		}
	})
}

func describeFetch(template *structs.Template) string {
	switch {
	case template.Image != "":
		return "fetching its image"
	case len(template.Artifacts) > 0:
		return "fetching its artifacts"
	}
	return ""
}

func (r *Runner) prepare(ctx context.Context, identity structs.Identity, template *structs.Template, account *keeper.Account) (_ *keeper.Launch, err error) {
	launch := &keeper.Launch{
		Identity: identity, Checks: template.Checks, Account: account, LogLimit: template.LogBytes(),
		Limits: cgroup.Limits{
			CPU: identity.Resources.CPU, CPULimit: template.CPULimit, Memory: identity.Resources.Memory, Processes: template.ProcessLimit(),
		},
	}
	if template.IsGame() {
		launch.Game, launch.SDK = template.GameServer(identity, r.cfg.Fingerprint.PublicAddress), template.SDK != ""
	}
	if template.Image != "" {
		err = r.prepareImage(ctx, launch, template)
	} else {
		if template.User != "" {
			launch.Account, err = namedAccount(template.User, r.cfg.UIDs)
		}
		launch.Argv, launch.Env = template.Launch(identity, r.hostEnv(identity.ID, launch.Account, launch.SDKPlaceholders()))
	}
	if err == nil && len(template.Artifacts)+len(template.Files) > 0 {
		err = r.populate(ctx, launch, template)
	}
	return launch, err
}

// hostEnv is what the node adds to the environment of a container that has no image.
func (r *Runner) hostEnv(id string, account *keeper.Account, sdkPorts map[string]string) map[string]string {
	env := map[string]string{"PATH": systemPath}
	if path := os.Getenv("PATH"); r.cfg.Ephemeral && path != "" {
		env["PATH"] = path
	}
	if name := loginName(account); name != "" {
		env["USER"], env["LOGNAME"] = name, name
	}
	maps.Copy(env, r.cfg.Env)
	maps.Copy(env, sdkPorts)
	env["HOME"] = r.store.Home(id)
	return env
}
