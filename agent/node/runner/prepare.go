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
	"github.com/muster-cluster/muster/agent/node/inputs"
	"github.com/muster-cluster/muster/agent/node/keeper"
	"github.com/muster-cluster/muster/agent/node/sandbox"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// beginPreparing is called with the lock held. It works out the launch in a goroutine,
// since that may take long, and then passes it to the keeper.
func (r *Runner) beginPreparing(c *container, template *structs.Template, mustCover bool) {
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
	p := &preparation{Runner: r, c: c, identity: c.Identity, template: template, mustCover: mustCover}
	for _, program := range template.Programs() {
		if demands := program.Demands(); r.cfg.Fingerprint.GivesOwnUID(demands) && (p.account == nil || demands.Image) {
			var err error
			if p.account, err = r.accounts.take(c, demands.Image); err != nil {
				r.end(c, sandbox.ExitCannotStart, err.Error())
				return
			}
		}
	}
	r.mesh.Use(c.id(), r.cfg.Network.For(template, c.Identity).InMesh())
	ctx, cancel := context.WithCancel(r.lifetime)
	c.stopPreparing = cancel
	if c.Process.Preparing = describeFetch(template); c.hasNews() {
		r.toReport.Add(c.id())
	}
	p.nodeFor = r.nodeFor(ctx, c, template)
	r.helpers.Go(func() {
		defer cancel()
		defer r.volumes.Release(preparer(p.identity.ID))
		launch, err := p.prepare(ctx)
		if err == nil {
			err = r.awaitPorts(ctx, p.identity, template)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if err == nil && ctx.Err() == nil && template.Terminal != nil {
			err = r.openTerminal(c, launch, *template.Terminal)
		} else if err == nil && ctx.Err() == nil && template.Stdin {
			err = r.openStdin(c, launch)
		}
		if err != nil || ctx.Err() != nil {
			p.dir.Remove()
		}
		switch {
		case ctx.Err() != nil: // it has been stopped, or the next run of the agent starts over
			if c.Ended() {
				r.content.Release(p.identity.ID)
			}
		case errors.Is(err, errPortTaken): // that is not its fault, so it counts as lost, and its successor gets another
			r.end(c, structs.ExitUnknown, err.Error())
		case err != nil:
			r.end(c, sandbox.ExitCannotStart, err.Error())
		default:
			c.launch, c.Inputs, c.stopPreparing = launch, launch.Inputs, nil
			r.retainVolumes(p.identity.ID, p.identity.VolumeDir, launch.Volumes)
			r.toKeeper.Add(p.identity.ID)
		}
	})
}

func describeFetch(template *structs.Template) string {
	for _, program := range template.Programs() {
		if waitsFor := sandbox.For(program).Preparing(); waitsFor != "" {
			return waitsFor
		}
	}
	if len(template.Artifacts) > 0 {
		return "fetching its artifacts"
	}
	return ""
}

// preparation works out one container's launch, without the lock.
type preparation struct {
	*Runner
	c        *container
	identity structs.Identity
	template *structs.Template
	// account is the application's own, if any of its programs gets that.
	account *sandbox.Account
	nodeFor func(program *structs.Template) *sandbox.Node
	// mustCover refuses an image whose volumes the template leaves out.
	mustCover bool
	// given and dir are set if it has inputs.
	given wire.Inputs
	dir   inputs.Dir
}

func (p *preparation) prepare(ctx context.Context) (*keeper.Launch, error) {
	if !p.template.HasInputs() {
		return p.assemble(ctx)
	} else if err := p.fetchInputs(ctx); err != nil {
		return nil, err
	}
	launch, err := p.assemble(ctx)
	if err != nil {
		return nil, err
	}
	return launch, p.writeInputs(ctx, launch)
}

func (p *preparation) assemble(ctx context.Context) (*keeper.Launch, error) {
	template := p.template
	launch := &keeper.Launch{Checks: template.ChecksOf(&p.identity), Network: p.cfg.Network.For(template, p.identity)}
	if template.IsGame() {
		launch.Game, launch.SDK = template.GameServer(p.identity, p.cfg.Fingerprint.PublicAddress), template.SDK != ""
	}
	if err := p.prepareProgram(ctx, launch, template, p.mustCover); err != nil {
		return nil, err
	}
	if len(template.TaskNames()) == 0 { // a master's own container has what it was granted
		launch.Limits.CPU, launch.Limits.Memory = p.identity.Resources.CPU, p.identity.Resources.Memory
	}
	for kind, task := range template.Tasks {
		own := &keeper.TaskLaunch{Name: task.Name, Kind: kind, Timeout: task.Timeout}
		own.SDK = launch.SDK && kind != structs.InitTask // which comes before there is one
		if err := p.prepareProgram(ctx, &own.Launch, template.ForTask(task), p.mustCover && kind == structs.SidecarTask); err != nil {
			return nil, fmt.Errorf("%s %s: %w", kind, task.Name, err)
		}
		launch.Tasks, launch.Held = append(launch.Tasks, own), append(launch.Held, own.Held...)
	}
	if p.identity.VolumeDir != "" {
		if err := p.attachVolumes(ctx, p.c, launch, template); err != nil {
			return nil, err
		}
	}
	if len(template.Artifacts)+len(template.Files)+len(template.Volumes) == 0 {
		return launch, nil
	}
	return launch, p.populate(ctx, p.nodeFor(template), launch, template)
}

// prepareProgram fills in what a task's launch has too.
func (p *preparation) prepareProgram(ctx context.Context, launch *keeper.Launch, program *structs.Template, mustCover bool) error {
	launch.Identity, launch.LogLimit, launch.Inputs = p.identity, program.LogBytes(), string(p.dir)
	launch.Limits = cgroup.Limits{CPU: program.Resources.CPU, CPULimit: program.CPULimit, Memory: program.Resources.Memory, Processes: program.ProcessLimit()}
	if p.cfg.Fingerprint.GivesOwnUID(program.Demands()) {
		launch.Account = p.account
	}
	node := p.nodeFor(program)
	if mustCover {
		node.Vet = (*structs.Template).CheckCovered
	}
	if err := sandbox.For(program).Prepare(ctx, node, program, p.nodeEnv(program, launch.SDKPlaceholders()), &launch.Spec); err != nil {
		return err
	} else if program.NamesProgramBySecret(p.identity, launch.Argv[0]) {
		return structs.ErrSecretProgram
	}
	return nil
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
		if err := fetcher.Populate(ctx, id, template, dir); err != nil {
			return err
		} else if err := launch.MakeVolumePaths(dir); err != nil || !isOther {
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
