package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// slurmConfig follows Slurm's guide to high throughput: no accounting, no cgroups, the simplest scheduler and little logging.
// The guide's delays in scheduling suit a stream of submissions, and make one array several times slower, so they are off.
// It has one controller, which replicates nothing, and a node with room for the whole array.
const slurmConfig = `
ClusterName=bench
SlurmctldHost=localhost(%[2]s)
SlurmctldPort=6820-6823
SlurmUser=root
AuthInfo=socket=%[1]s/munge.socket
StateSaveLocation=%[1]s/state
SlurmdSpoolDir=%[1]s/spool
SlurmctldPidFile=%[1]s/slurmctld.pid
SlurmdPidFile=%[1]s/slurmd.pid
SlurmctldDebug=error
SlurmdDebug=error
MailProg=/bin/true
AccountingStorageType=accounting_storage/none
JobAcctGatherType=jobacct_gather/none
JobCompType=jobcomp/none
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MpiDefault=none
PriorityType=priority/basic
SchedulerType=sched/builtin
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,default_queue_depth=%[3]d
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=n NodeAddr=%[2]s CPUs=%[3]d
PartitionName=p Nodes=n Default=YES
`

// slurmPoll is how often squeue is asked, which cannot wait for a change.
const slurmPoll = 50 * time.Millisecond

// slurmTrial runs the job as an array.
func slurmTrial(ctx context.Context, b *bench) error {
	c, err := startSlurm(ctx, b)
	if c != nil {
		defer c.stop()
	}
	if err != nil {
		return err
	}
	// The script's interpreter is the program, so no shell is started.
	script, err := b.writeFile("true.sbatch", "#!/bin/true\n")
	if err != nil {
		return err
	}
	if _, err := c.runArray(ctx, script, 1); err != nil { // the first has the node to wait for
		return fmt.Errorf("%w\n%s%s", err, c.servers[1].lastWords(), c.servers[2].lastWords())
	}
	return b.sample(jobTime, c.name, func() (float64, error) {
		if err := c.settle(ctx); err != nil {
			return 0, err
		}
		return c.runArray(ctx, script, b.size(shortRuns))
	})
}

type slurm struct{ cluster }

func (c *slurm) path(name string) string { return filepath.Join(c.dir, name) }

// command runs a program in munged's network namespace.
func (c *slurm) command(argv ...string) []string {
	return append([]string{"nsenter", "--net", "--target", fmt.Sprint(c.servers[0].cmd.Process.Pid), "env", "SLURM_CONF=" + c.path("slurm.conf")}, argv...)
}

func startSlurm(ctx context.Context, b *bench) (*slurm, error) {
	stepDaemon, err := exec.LookPath("slurmstepd-wlm")
	if err != nil {
		return nil, err
	}
	c := &slurm{cluster{name: "Slurm"}}
	if c.dir, err = openTempDir(b.dir, "slurm-"); err != nil {
		return nil, err
	}
	for name, text := range map[string]string{
		"slurm.conf": fmt.Sprintf(slurmConfig, c.dir, hosts[0], shortRuns), "cgroup.conf": "CgroupPlugin=cgroup/v1\n", "munge.key": rand.Text() + rand.Text(),
	} {
		err = cmp.Or(err, os.WriteFile(c.path(name), []byte(text), 0o600))
	}
	start := func(name string, argv ...string) error {
		c.servers = append(c.servers, &process{argv: argv, log: c.path(name + ".log")})
		return c.servers[len(c.servers)-1].start()
	}
	// Slurm resolves no address, not even a number, where the only one is 127.0.0.1. So it gets a namespace with a second.
	if err := cmp.Or(err, start("munged", "unshare", "--net", "sh", "-c", `ip link set lo up && ip address add "$0" dev lo && exec "$@"`, hosts[0],
		"munged", "--foreground", "--force", "--num-threads", "10", "--key-file", c.path("munge.key"), "--socket", c.path("munge.socket"),
		"--pid-file", c.path("munge.pid"), "--seed-file", c.path("munge.seed"))); err != nil {
		return c, err
	}
	if err := eventually(ctx, func() error { _, err := os.Stat(c.path("munge.socket")); return err }); err != nil {
		return c, fmt.Errorf("start munged: %w\n%s", err, c.servers[0].lastWords())
	}
	return c, cmp.Or(start("slurmctld", c.command("slurmctld-wlm", "-D")...), start("slurmd", c.command("slurmd-wlm", "-D", "-N", "n", "-d", stepDaemon)...))
}

// runArray times an array until none of it waits or runs, and then checks that all of it has succeeded.
func (c *slurm) runArray(ctx context.Context, script string, count int) (milliseconds float64, _ error) {
	began := time.Now()
	job, err := runTool(ctx, c.command("sbatch", "--parsable", fmt.Sprint("--array=1-", count), "--open-mode=append", "--output", c.path("output"), script)...)
	inStates := func(states string) (int, error) {
		listed, err := runTool(ctx, c.command("squeue", "--noheader", "--array", "--format=%K", "--jobs", job, "--states", states)...)
		return len(strings.Fields(listed)), err
	}
	for left := count; err == nil && left > 0; {
		pause(ctx, slurmPoll)
		left, err = inStates("PENDING,RUNNING")
	}
	if milliseconds = millisecondsSince(began); err != nil {
		return 0, err
	}
	return milliseconds, eventually(ctx, func() error {
		completed, err := inStates("COMPLETED")
		return cmp.Or(err, expectCount("completed runs", completed, count))
	})
}
