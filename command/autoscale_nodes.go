package command

import (
	"context"
	"path"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/muster-cluster/muster/command/machines"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

var _ = declare(sectionCluster,
	command{
		name: "autoscale-nodes", summary: "Add and remove the machines of a pool, by two programs of yours", setup: autoscaleNodes,
		examples: []string{"muster autoscale-nodes -pool pool:games -min 2 -max 50 -headroom 20% -add ./add-machine -remove ./remove-machine"},
	},
)

// maxJoinTimeout has -remove end well before the bar on its node does.
const maxJoinTimeout = time.Duration(structs.KeepBars / 3)

// poolName is what can begin the name of a node.
var poolName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,39}$`)

func autoscaleNodes(in *invocation) action {
	var cfg machines.Config
	pool := in.flags.String("pool", "", "the -node-meta, as `KEY:VALUE`, that the pool's machines have")
	add := in.flags.String("add", "", "the shell `command` that starts a machine, which is to join with the name in $MUSTER_MACHINE")
	remove := in.flags.String("remove", "", "the shell `command` that destroys $MUSTER_MACHINE, and succeeds if there is none")
	in.flags.IntVar(&cfg.Min, "min", 1, "the least `count` of machines that take work")
	in.flags.IntVar(&cfg.Max, "max", 0, "the greatest `count` of machines, with those that are joining, silent or being drained")
	in.flags.StringVar((*string)(&cfg.Query.Headroom), "headroom", "0", "the `room` to keep free: a number of machines, or a share of the pool such as 20%")
	in.flags.Func("queue", "a `queue` whose work machines are kept for, while others only fill idle room; may be repeated (default all)", func(name string) error {
		cfg.Query.Queues = append(cfg.Query.Queues, name)
		return nil
	})
	in.flags.DurationVar(&cfg.Interval, "interval", 5*time.Second, "the `time` between two looks at the pool")
	in.flags.DurationVar(&cfg.RemoveAfter, "remove-after", 10*time.Minute, "the `time` for which the pool must have had a machine to spare")
	in.flags.DurationVar(&cfg.JoinTimeout, "join-timeout", 10*time.Minute, "the `time` that a new machine has to join, and either command to end")
	in.jobDeadlineFlag(&cfg.JobDeadline)
	return in.connect(0, 0, func() error {
		key, value, _ := strings.Cut(*pool, ":")
		switch {
		case key == "" || !poolName.MatchString(value):
			return in.misused("give -pool as KEY:VALUE, such as pool:games; new machines are named after the value, so it is up to 40 small letters, digits and hyphens")
		case *add == "" || *remove == "":
			return in.misused("give both -add and -remove")
		case cfg.Min < 0 || cfg.Max < max(cfg.Min, 1) || cfg.Max > wire.MaxPoolMachines:
			return in.misused("give a -max from 1 to %d, and a -min from 0 to that", wire.MaxPoolMachines)
		case cfg.Interval == 0 || cfg.JoinTimeout == 0 || cfg.JobDeadline != nil && *cfg.JobDeadline < 0:
			return in.misused("-interval and -join-timeout must be more than 0s, and -job-deadline no less")
		case cfg.JoinTimeout > maxJoinTimeout:
			return in.misused("-join-timeout is %s; the limit is %s", cfg.JoinTimeout, maxJoinTimeout)
		}
		cfg.Query.Pool, cfg.Prefix, cfg.Key = map[string]string{key: value}, value, "muster/autoscale-nodes/"+*pool+"/machines"
		cfg.Client, cfg.Say = in.client, in.say
		in.catchInterrupt(syscall.SIGHUP)
		// A standby must not find out only when it takes over that its flags or its token are wrong.
		err := in.follower().Persist(in.ctx, func() error {
			_, err := in.client.PlanPool(in.ctx, cfg.Query)
			return err
		})
		if err == nil {
			err = in.whileLeading(path.Dir(cfg.Key)+"/"+lockKeyName, func(ctx context.Context, l *lease) error {
				cfg.Add, cfg.Remove = in.machineProgram(l, *add, *pool), in.machineProgram(l, *remove, *pool)
				return machines.Run(ctx, cfg)
			})
		}
		if in.ctx.Err() != nil {
			return nil
		}
		return err
	})
}

// whileLeading calls work each time that this process gets a lock, and ends its context when that is lost.
func (in *invocation) whileLeading(key string, work func(context.Context, *lease) error) (err error) {
	h := holder{invocation: in, contender: mutex{in, key}, key: key, verbose: true}
	for err == nil && in.ctx.Err() == nil {
		err = h.run("muster "+in.name, 0, func(l *lease) error {
			ctx, cancel := context.WithCancel(l.valid)
			var watching sync.WaitGroup
			defer watching.Wait()
			defer cancel()
			defer context.AfterFunc(in.ctx, cancel)()
			watching.Go(func() { h.watch(ctx, l) })
			return work(ctx, l)
		})
	}
	return err
}

// machineProgram marks nothing, since what leaves the script's process group may be the new machine.
func (in *invocation) machineProgram(l *lease, script, pool string) machines.Program {
	return func(ctx context.Context, node string) error {
		running, dismiss, err := startGuarded(l, in.childCommand(true, []string{script}, "MUSTER_MACHINE="+node, "MUSTER_POOL="+pool), 0)
		if err != nil {
			return err
		}
		defer dismiss()
		select {
		case <-running.exited:
			return running.err
		case <-ctx.Done():
			running.stop(killAfter-stopAfter, nil) // before another can have the lock
			return ctx.Err()
		}
	}
}
