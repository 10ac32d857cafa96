package sandbox

import (
	"cmp"
	"context"
	"maps"
	"path"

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
	spec.WorkDir = t.Workdir
	if t.StopSignal != "" {
		spec.StopSignal, _ = structs.ParseSignal(t.StopSignal) // it was checked at submit
	}
	return err
}

func (p process) PrepareExec(node *Node, t *structs.Template, env map[string]string, spec *Spec) {
	_, spec.Env = t.Launch(spec.Identity, p.baseEnv(node, env, spec))
	spec.WorkDir = t.Workdir
}

func (process) baseEnv(node *Node, env map[string]string, spec *Spec) map[string]string {
	base := map[string]string{"PATH": cmp.Or(node.Path, SystemPath)}
	if name := loginName(spec.Account); name != "" {
		base["USER"], base["LOGNAME"] = name, name
	}
	maps.Copy(base, node.Env)
	maps.Copy(base, env)
	if node.HasGPUs && spec.Identity.Counted[structs.GPU] == 0 { // or CUDA would take those of others
		base[structs.EnvCUDADevices] = ""
	}
	base["HOME"] = node.Dir(spec.Identity.ID).Home()
	return base
}

func (process) Finish(Dir) {}

func (process) launcherArg() string { return launcher.Arg }

// resolve returns the full path that name has from dir.
func resolve(dir, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(dir, name)
}
