package runner

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"

	"github.com/muster-cluster/muster/agent/node/image"
	"github.com/muster-cluster/muster/agent/node/keeper"
	"github.com/muster-cluster/muster/structs"
)

// prepareImage pulls the image, and fills in what the launch takes from it.
func (r *Runner) prepareImage(ctx context.Context, launch *keeper.Launch, template *structs.Template) error {
	roots := r.cfg.Fingerprint.Allows.Paths
	pulled, err := image.Puller{Store: r.content, Roots: roots}.Pull(ctx, launch.Identity.ID, template)
	if err != nil {
		return err
	}
	if launch.Account == nil { // it names a user, or the agent has no uids to give
		launch.Account = &keeper.Account{}
		if launch.Account.UID, launch.Account.GID, err = pulled.Account(cmp.Or(template.User, pulled.Config.User, "root")); err != nil {
			return err
		}
	}
	base := map[string]string{"PATH": systemPath}
	maps.Copy(base, r.cfg.Env)
	maps.Copy(base, pulled.Env())
	maps.Copy(base, launch.SDKPlaceholders())
	base["HOME"] = keeper.ImageHome
	argv, env := template.Launch(launch.Identity, base)
	own := len(template.Entrypoint)
	if launch.Argv, launch.Env = pulled.Argv(argv[:own], argv[own:]), env; len(launch.Argv) == 0 {
		return errors.New("the image has neither an entry point nor a command; give command")
	}
	launch.Held = pulled.Keys
	launch.Image = &keeper.Image{Runtime: r.cfg.Runtime, Layers: pulled.Layers, Mounts: template.Mounts, Roots: roots}
	if dir := pulled.Config.WorkingDir; dir != "" {
		launch.Image.WorkDir = path.Join("/", dir)
	}
	return nil
}
