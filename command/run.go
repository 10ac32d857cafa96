package command

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
)

var _ = declare(sectionWork,
	command{
		name: "run", arguments: "-- [COMMAND...]", summary: "Run one container, stream its output and return its exit status", setup: runOnce,
		examples: []string{"muster run -- uname -a", "muster run -cpu 2 -memory 1GiB -env MODE=full -- ./bake", "muster run -i -- wc -l <words.txt", "muster run -t -image debian:13 -- bash", "muster run -detach -resource gpu=1 -- ./train"},
	},
)

// inputAdvice is given since input is passed only on request: a script's own must not be taken from it.
const inputAdvice = "add -i to pass it on, or </dev/null if it is not meant for the container"

func runOnce(in *invocation) action {
	spec := api.Spec{Kind: api.Job, Name: "run-" + strings.ToLower(rand.Text()[:6]), Transient: true}
	declareSpecFlags(in, &spec)
	timeout := in.flags.Duration("timeout", 0, "give up if no node has taken it after this long")
	withInput, onTerminal := in.inputFlag(), in.terminalFlag()
	detach := in.flags.Bool("detach", false, "print the job's name once it is recorded, and leave it to run")
	in.flagsFirst = true
	return in.connect(0, many, func() error {
		missesInput := func() bool { return !*withInput && !*onTerminal && inputWaits() }
		switch spec.Template.Command = in.args; {
		case len(in.args) == 0 && spec.Template.Image == "":
			return in.misused("COMMAND is missing")
		case *detach && missesInput():
			return in.misused("there is data on standard input, which a detached container cannot get; put it in a file, or add </dev/null")
		case missesInput():
			return in.misused("there is data on standard input, which the container would not get; %s", inputAdvice)
		case *onTerminal && inputWaits():
			return in.misused(dataForTerminal)
		case *detach:
			return in.runDetached(spec)
		}
		in.outliveTerminal()
		follower, dropped := in.follower(), false
		follower.Dropped = func() { dropped = true }
		run := func() (*api.Exit, error) { return follower.Run(in.ctx, spec, *timeout, in.stdout, in.stderr) }
		if *onTerminal {
			spec.Template.Terminal = new(in.terminalSize())
			run = func() (*api.Exit, error) {
				return follower.RunOnTerminal(in.ctx, spec, *timeout, func(cmd *api.Command) func() {
					cmd.Stdout = in.stdout
					return in.attachTerminal(cmd)
				})
			}
		} else if spec.Template.Stdin = *withInput; *withInput {
			run = func() (*api.Exit, error) {
				return follower.RunWithInput(in.ctx, spec, *timeout, uninterrupted{in}, in.stdout, in.stderr)
			}
		}
		exit, err := run()
		if err == nil && exit.Code == 0 && !*withInput && !*onTerminal {
			awaitPipeline(in.ctx)
		}
		switch {
		case errors.Is(err, syscall.EPIPE):
			return exitStatus(128 + syscall.SIGPIPE) // as a local command would end
		case errors.Is(err, context.DeadlineExceeded):
			return fmt.Errorf("no node took it within -timeout %s", *timeout)
		case err != nil:
			return err
		case exit.Code == 0 && missesInput():
			return errors.New("the command succeeded, but did not get the data that came on standard input; " + inputAdvice)
		case dropped && exit.Code == 0 && !isTerminal(in.stdout):
			return errors.New("the command succeeded, but some of its output was dropped before it could be read; raise -log-limit, or write to a file")
		}
		if exit.Message != "" {
			in.warn("%s", describeExit(exit))
		}
		return exitStatus(exit.Code)
	})
}

func (in *invocation) runDetached(spec api.Spec) error {
	if err := in.refuseUnused("with -detach", "i", "t", "it", "timeout"); err != nil {
		return err
	}
	_, err := in.client.Apply(in.ctx, spec)
	if err == nil {
		in.say("%s", spec.Name)
	}
	return err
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
	in.flags.StringVar(&template.Image, "image", "", "the `image` to run; without a command, it runs its own")
	in.flags.StringVar(&template.ImageAuthKV, "image-auth-kv", "", "the `key` that holds USER:PASSWORD for its registry")
	in.flags.StringVar(&template.ImageAuthSecret, "image-auth-secret", "", "the `secret` that holds those")
	in.flags.Func("entrypoint", "a `program` in place of the image's entry point, or \"\" for none", func(program string) error {
		template.Entrypoint = []string{program}
		return nil
	})
	in.flags.StringVar(&template.User, "user", "", "the `account` to run as")
	in.flags.StringVar(&template.Network, "network", "", "`private` for a network of its own, which resolves .consul names")
	in.flags.Func("resource", "a `NAME=COUNT` of a node's counted resources, such as gpu=1; may be repeated", func(text string) error {
		name, number, _ := strings.Cut(text, "=")
		count, err := strconv.Atoi(number)
		if err != nil {
			return errors.New("write it as NAME=COUNT")
		} else if spec.Counted == nil {
			spec.Counted = map[string]int{}
		}
		spec.Counted[name] = count
		return nil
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
