package runner

import (
	"context"
	"fmt"
	"os"
	"path"

	"github.com/muster-cluster/muster/agent/node/content/artifact"
	"github.com/muster-cluster/muster/agent/node/keeper"
	"github.com/muster-cluster/muster/structs"
)

// populate prepares the container's home.
func (r *Runner) populate(ctx context.Context, launch *keeper.Launch, template *structs.Template) error {
	id, account := launch.Identity.ID, launch.Account
	isOther := account != nil && account.UID != 0 && account.UID != os.Geteuid()
	fetcher := artifact.Fetcher{Store: r.content, Roots: r.cfg.Fingerprint.Allows.Paths, MayLink: isOther}
	return r.store.Stage(id, account, func(dir string) error {
		if err := fetcher.Populate(ctx, id, template, dir); err != nil || !isOther {
			return err
		}
		return checkRevisits(template, account)
	})
}

// checkRevisits explains what Spark's master would report only as a missing file.
func checkRevisits(template *structs.Template, account *keeper.Account) error {
	for _, a := range template.Artifacts {
		if file, ok := structs.FilePath(a.URL); ok && a.Stamp != nil && a.Stamp.Revisited && !account.MayEnter(path.Dir(file)) {
			return fmt.Errorf("it runs as %s, to whom the staging directory %s is closed; "+
				"submit as %[1]s, or start the workers with the submitter's account as -hadoop-user", template.User, path.Dir(file))
		}
	}
	return nil
}
