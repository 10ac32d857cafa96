package command

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os/signal"
	"strings"
	"syscall"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
)

var _ = declare(sectionWork,
	command{
		name: "run", arguments: "-- COMMAND...", summary: "Run one container, stream its output and return its exit status", setup: runOnce,
		examples: []string{"muster run -- uname -a", "muster run -cpu 2 -memory 1GiB -env MODE=full -- ./bake"},
	},
)

func runOnce(in *invocation) action {
	spec := api.Spec{Kind: api.Job, Name: "run-" + strings.ToLower(rand.Text()[:6]), Transient: true}
	declareSpecFlags(in, &spec)
	timeout := in.flags.Duration("timeout", 0, "give up if no node has taken it after this long")
	in.flagsFirst = true
	return in.connect(1, many, func() error {
		spec.Template.Command = in.args
		in.outliveTerminal()
		follower, dropped := in.follower(), false
		follower.Dropped = func() { dropped = true }
		exit, err := follower.Run(in.ctx, spec, *timeout, in.stdout, in.stderr)
		switch {
		case errors.Is(err, syscall.EPIPE):
			return exitStatus(128 + syscall.SIGPIPE) // as a local command would end
		case errors.Is(err, context.DeadlineExceeded):
			return fmt.Errorf("no node took it within -timeout %s", *timeout)
		case err != nil:
			return err
		case dropped && exit.Code == 0 && !isTerminal(in.stdout):
			return errors.New("the command succeeded, but some of its output was dropped before it could be read; raise -log-limit, or write to a file")
		}
		if exit.Message != "" {
			in.warn("%s", describeExit(exit))
		}
		return exitStatus(exit.Code)
	})
}

// outliveTerminal turns what would kill the command into errors, so that it can remove its job.
func (in *invocation) outliveTerminal() {
	signal.Ignore(syscall.SIGPIPE)
	if signal.Ignored(syscall.SIGHUP) { // by nohup
		in.catchInterrupt()
	} else {
		in.catchInterrupt(syscall.SIGHUP)
	}
}

func declareSpecFlags(in *invocation, spec *api.Spec) {
	template := &spec.Template
	in.flags.StringVar(&spec.Queue, "queue", "", "the `queue` to run in (default "+structs.DefaultQueue+")")
	in.flags.Func("cpu", fmt.Sprintf("the `cores` to reserve (default %s)", structs.DefaultCPU), func(text string) error {
		cpu, err := structs.ParseCPU(text)
		template.Resources.MilliCPU = int64(cpu)
		return err
	})
	in.flags.Func("memory", fmt.Sprintf("the `size` of memory (default %s)", structs.DefaultMemory), func(text string) error {
		memory, err := structs.ParseBytes(text)
		template.Resources.MemoryBytes = int64(memory)
		return err
	})
	in.flags.Func("log-limit", fmt.Sprintf("the `size` of output that may wait to be read (default %s)", structs.DefaultLogLimit), func(text string) error {
		limit, err := structs.ParseBytes(text)
		template.LogLimitBytes = int64(limit)
		return err
	})
	template.Env = map[string]string{}
	in.flags.Func("env", "a `NAME=VALUE` to set; may be repeated", func(text string) error {
		name, value, ok := strings.Cut(text, "=")
		if template.Env[name] = value; !ok {
			return errors.New("write it as NAME=VALUE")
		}
		return nil
	})
}
