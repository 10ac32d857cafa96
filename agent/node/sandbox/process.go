package sandbox

import (
	"cmp"
	"context"
	"encoding/gob"
	"io"
	"maps"

	"github.com/muster-cluster/muster/agent/node/sandbox/launcher"
	"github.com/muster-cluster/muster/structs"
)

// process runs a program of the machine, confined by its account and its cgroup.
type process struct{}

func (process) Preparing() string { return "" }

func (p process) Prepare(_ context.Context, node *Node, t *structs.Template, env map[string]string, spec *Spec) (err error) {
	if t.User != "" {
		spec.Account, err = namedAccount(t.User, node.UIDs)
	}
	spec.Argv, spec.Env = t.Launch(spec.Identity, p.baseEnv(node, env, spec))
	return err
}

func (p process) PrepareExec(node *Node, t *structs.Template, env map[string]string, spec *Spec) {
	_, spec.Env = t.Launch(spec.Identity, p.baseEnv(node, env, spec))
}

func (process) baseEnv(node *Node, env map[string]string, spec *Spec) map[string]string {
	base := map[string]string{"PATH": cmp.Or(node.Path, SystemPath)}
	if name := loginName(spec.Account); name != "" {
		base["USER"], base["LOGNAME"] = name, name
	}
	maps.Copy(base, node.Env)
	maps.Copy(base, env)
	base["HOME"] = node.Dir(spec.Identity.ID).Home()
	return base
}

func (process) Finish(_ Dir, exit structs.Exit) structs.Exit { return exit }

func (process) writable(dir Dir) []string { return []string{dir.Home()} }

func (process) launcherArg() string { return launcher.Arg }

func (process) encode(w io.Writer, o *orders) error {
	return gob.NewEncoder(w).Encode(launcher.Orders{Argv: o.Argv, Env: o.Env, Home: o.Dir.Home(), Cgroups: o.Cgroup.Places(), Account: o.Account})
}

func (process) started(Dir) bool { return true }
