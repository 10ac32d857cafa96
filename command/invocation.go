package command

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
)

// many is the most arguments of a command that takes any number.
const many = math.MaxInt

// invocation is one run of a command. The command declares its flags, and then calls parse or connect.
type invocation struct {
	*command
	ctx            context.Context
	flags          *flag.FlagSet
	args           []string
	stdin          io.Reader
	stdout, stderr io.Writer
	client         *api.Client
	// flagsFirst has the first argument end the flags, for a command that runs another.
	flagsFirst bool
}

// connect is parse for a command that calls an agent.
func (in *invocation) connect(least, most int) (err error) {
	cfg := api.ConfigFromEnv()
	in.flags.StringVar(&cfg.Address, "http-addr", cfg.Address, "the agent's `address`; also MUSTER_HTTP_ADDR")
	in.flags.Func("token", "the `secret` to send; also MUSTER_TOKEN, which other users cannot see", func(secret string) error {
		cfg.Token = secret
		return nil
	})
	in.flags.Func("token-file", "a `file` that holds the token; also MUSTER_TOKEN_FILE", func(path string) error {
		cfg.Token, cfg.TokenFile = "", path
		return nil
	})
	in.flags.StringVar(&cfg.CAFile, "ca-file", cfg.CAFile, "the cluster's ca.pem `file`, for HTTPS; also MUSTER_CACERT")
	if err := in.parse(least, most); err != nil {
		return err
	}
	in.client, err = api.New(cfg)
	return err
}

// parse reads the flags, wherever they are before "--", and leaves the arguments in args.
func (in *invocation) parse(least, most int) error {
	in.flags.SetOutput(io.Discard)
	rest := in.args
	for in.args = nil; len(rest) > 0; {
		if isNegativeNumber(rest[0]) {
			in.args, rest = append(in.args, rest[0]), rest[1:]
			continue
		}
		if err := in.flags.Parse(rest); err != nil {
			return in.badFlag(err)
		}
		read := rest[:len(rest)-in.flags.NArg()]
		if rest = in.flags.Args(); len(rest) == 0 || in.flagsFirst || len(read) > 0 && read[len(read)-1] == "--" {
			in.args = append(in.args, rest...)
			break
		}
		in.args, rest = append(in.args, rest[0]), rest[1:]
	}
	switch {
	case len(in.args) < least:
		return in.misused("an argument is missing")
	case least > 0 && in.args[0] == "":
		return in.misused("the first argument is empty")
	case len(in.args) > most:
		return in.misused("%q is one argument too many", in.args[most])
	}
	return nil
}

func isNegativeNumber(arg string) bool {
	return len(arg) > 1 && arg[0] == '-' && arg[1] >= '0' && arg[1] <= '9'
}

func (in *invocation) badFlag(err error) error {
	if errors.Is(err, flag.ErrHelp) {
		fmt.Fprintf(in.stdout, "Usage: %s\n\n%s.\n\n", in.synopsis(), in.summary)
		in.flags.SetOutput(in.stdout)
		in.flags.PrintDefaults()
		return exitStatus(0)
	}
	name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: ")
	if !unknown {
		return in.misused("%v", err)
	}
	var names []string
	in.flags.VisitAll(func(f *flag.Flag) { names = append(names, "-"+f.Name) })
	return in.misused("there is no flag %s.%s", name, structs.DidYouMean(name, names))
}

func (in *invocation) synopsis() string {
	return strings.TrimSpace(fmt.Sprintf("muster %s [flags] %s", in.name, in.arguments))
}

func (in *invocation) misused(format string, args ...any) error {
	fmt.Fprintf(in.stderr, "muster %s: %s\nUsage: %s (-help lists the flags)\n", in.name, fmt.Sprintf(format, args...), in.synopsis())
	return exitStatus(exitUsage)
}

// catchInterrupt has the first signal to stop end in.ctx, for a command that must
// clean up. A second one ends the process.
func (in *invocation) catchInterrupt(also ...os.Signal) {
	ctx, restore := signal.NotifyContext(in.ctx, append(also, os.Interrupt, syscall.SIGTERM)...)
	context.AfterFunc(ctx, restore)
	in.ctx = ctx
}

// say prints a line of the command's result.
func (in *invocation) say(format string, args ...any) { fmt.Fprintf(in.stdout, format+"\n", args...) }

// warn prints a line that is about the command, and not its result.
func (in *invocation) warn(format string, args ...any) {
	fmt.Fprintf(in.stderr, "muster: "+format+"\n", args...)
}
