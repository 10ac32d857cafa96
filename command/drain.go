package command

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

var _ = declare(sectionCluster,
	command{
		name: "drain", arguments: "NODE", summary: "Empty a node, starting replacements and moving volumes first", setup: drain,
		examples: []string{"muster drain node-3 -deadline 1h", "muster drain node-3 -cancel"},
	},
)

const drainPollEvery = 250 * time.Millisecond

func drain(in *invocation) action {
	var deadlines api.Deadlines
	in.flags.Func("deadline", "after this `duration`, stop all that is left, held containers too; by default wait for ever", setDeadline(&deadlines.All))
	in.jobDeadlineFlag(&deadlines.Jobs)
	detach := in.flags.Bool("detach", false, "return once the drain has begun")
	cancel := in.flags.Bool("cancel", false, "have the node take work again")
	force := in.flags.Bool("force", false, "with -cancel, even if autoscale-nodes has begun to destroy its machine")
	in.jsonFlag()
	return in.connect(1, 1, func() error {
		node := in.args[0]
		switch {
		case *cancel && deadlines != (api.Deadlines{}):
			return in.misused("-cancel ends the drain, so it takes no -deadline or -job-deadline")
		case *cancel:
			return in.cancelDrain(node, *force)
		case *force:
			return in.misused("-force goes only with -cancel; to stop all that is left, give -deadline")
		}
		status, err := in.beginDrain(node, deadlines)
		if err == nil {
			err = announce(in, status)
		}
		if err != nil || status.Drain == nil {
			return err
		}
		if at := status.Drain.Deadline; at.IsZero() {
			in.say("node %s: draining, with no deadline", node)
		} else {
			in.say("node %s: draining; what is left at %s is stopped, even if held", node, showTime(at))
		}
		if at := status.Drain.JobDeadline; !at.IsZero() {
			in.say("node %s: the jobs that are left at %s run again elsewhere", node, showTime(at))
		}
		if *detach {
			return nil
		}
		return in.awaitDrain(node)
	})
}

func (in *invocation) cancelDrain(node string, force bool) error {
	cancel := in.client.CancelDrain
	if force {
		cancel = in.client.UnbarNode
	}
	err := cancel(in.ctx, node)
	if err == nil {
		err = announce(in, api.DrainStatus{Node: node})
	}
	if err == nil {
		in.say("node %s: takes work again", node)
	}
	return err
}

func (in *invocation) jobDeadlineFlag(into **time.Duration) {
	in.flags.Func("job-deadline", "after this `duration` of a drain, move its jobs, and go on waiting for matches; by default let them finish", setDeadline(into))
}

func setDeadline(into **time.Duration) func(string) error {
	return func(text string) error {
		d, err := time.ParseDuration(text)
		*into = &d
		return err
	}
}

// beginDrain leaves each deadline of a drain that is under way alone, unless it is given another.
func (in *invocation) beginDrain(node string, deadlines api.Deadlines) (api.DrainStatus, error) {
	status, err := in.client.DrainStatus(in.ctx, node)
	if err != nil || status.Drain != nil && deadlines == (api.Deadlines{}) {
		return status, err
	}
	left := func(at time.Time) *time.Duration {
		if at.IsZero() {
			return nil
		}
		return new(max(time.Until(at), 0))
	}
	if d := status.Drain; d != nil {
		deadlines = api.Deadlines{All: cmp.Or(deadlines.All, left(d.Deadline)), Jobs: cmp.Or(deadlines.Jobs, left(d.JobDeadline))}
	}
	if err := in.client.DrainWith(in.ctx, node, deadlines); err != nil {
		return status, err
	}
	return in.client.DrainStatus(in.ctx, node)
}

func (in *invocation) awaitDrain(node string) error {
	b := newBoard(in.stdout)
	defer b.stop()
	for {
		var status api.DrainStatus
		err := in.follower().Persist(in.ctx, func() (err error) {
			status, err = in.client.DrainStatus(in.ctx, node)
			return err
		})
		b.drop(func(key string) bool {
			return !slices.ContainsFunc(status.Left, func(s api.Straggler) bool { return s.Container == key }) &&
				!slices.ContainsFunc(status.Volumes, func(v api.VolumeStatus) bool { return v.FullName() == key })
		})
		switch {
		case api.CodeOf(err) == api.NotFound:
			b.say("node " + node + ": has left the cluster")
			return nil
		case err != nil:
			return err
		case status.Drain == nil:
			return fmt.Errorf("somebody has cancelled the drain of node %s", node)
		case len(status.Left) == 0 && len(status.Volumes) > 0 && !status.Drain.Deadline.IsZero() && time.Now().After(status.Drain.Deadline):
			names := strings.Join(structs.Each(status.Volumes, api.VolumeStatus.FullName), ", ")
			return fmt.Errorf("node %s runs nothing since its deadline, but still has %s; their moves go on, as `muster volume list` shows", node, names)
		case len(status.Left)+len(status.Volumes) == 0 && status.Drain.Barred:
			b.say(fmt.Sprintf("node %s: empty, and barred from work since its machine is being destroyed", node))
			return nil
		case len(status.Left)+len(status.Volumes) == 0:
			b.say(fmt.Sprintf("node %s: empty; it takes no work until `muster drain -cancel %[1]s`", node))
			return nil
		}
		for _, s := range status.Left {
			held := ""
			if !s.HeldSince.IsZero() {
				held = "held since " + s.HeldSince.Local().Format(time.DateTime) + ", "
			}
			b.set(s.Container, fmt.Sprintf("%s: %swaiting for %s", s.Container, held, s.Why), status.Drain.Since)
		}
		for _, v := range status.Volumes {
			b.set(v.FullName(), fmt.Sprintf("volume %s: %s", v.FullName(), describeVolume(v)), status.Drain.Since)
		}
		if !rpc.Sleep(in.ctx, drainPollEvery) {
			return in.ctx.Err()
		}
	}
}
