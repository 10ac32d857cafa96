package command

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"net"
	"net/netip"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/muster-cluster/muster/agent/config"
	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

// many is the most arguments of a command that takes any number.
const many = math.MaxInt

// invocation is one run of a command. The command declares its flags, and returns its action through parse or connect.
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
	// config says how to reach the agent, and asJSON is the flag -json.
	config api.Config
	asJSON bool
	// least and most bound the number of arguments.
	least, most int
}

func newInvocation(cmd *command, args []string) *invocation {
	return &invocation{
		command: cmd, ctx: context.Background(), args: args, flags: flag.NewFlagSet(cmd.name, flag.ContinueOnError),
		stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr,
	}
}

// inspect learns a command's flags and what it makes of args, without running it.
func inspect(cmd *command, args ...string) (_ *invocation, parsed bool) {
	in := newInvocation(cmd, args)
	in.stdout, in.stderr = io.Discard, io.Discard
	cmd.setup(in)
	return in, in.readArgs() == nil
}

// parse returns an action that reads the command line, and then calls run.
func (in *invocation) parse(least, most int, run action) action {
	in.least, in.most = least, most
	return func() error {
		if err := in.readArgs(); err != nil {
			return err
		}
		return run()
	}
}

// readArgs reads the flags, wherever they are before "--", and leaves the arguments in args.
func (in *invocation) readArgs() error {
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
	case len(in.args) < in.least:
		return in.misused("%s is missing", in.placeholder(len(in.args)))
	case in.least > 0 && in.args[0] == "":
		return in.misused("the first argument is empty")
	case len(in.args) > in.most:
		return in.misused("%q is one argument too many", in.args[in.most])
	}
	return in.refuseNegativeTimes()
}

// placeholder returns the synopsis's word for an argument, such as NAME, or "" if there can be no such argument.
func (c *command) placeholder(position int) string {
	words := slices.DeleteFunc(strings.Fields(c.arguments), func(word string) bool { return word == "--" })
	if last := len(words) - 1; last >= 0 && strings.Contains(words[last], "...") {
		position = min(position, last)
	}
	if position >= len(words) {
		return ""
	}
	return strings.Trim(words[position], "[].")
}

func isNegativeNumber(arg string) bool {
	return len(arg) > 1 && arg[0] == '-' && arg[1] >= '0' && arg[1] <= '9'
}

func (in *invocation) badFlag(err error) error {
	if errors.Is(err, flag.ErrHelp) {
		in.printHelp()
		return exitStatus(0)
	}
	var name, value string
	if _, other := fmt.Sscanf(err.Error(), "invalid value %q for flag -%s parse error", &value, &name); other == nil {
		if f := in.flags.Lookup(strings.TrimSuffix(name, ":")); f != nil {
			return in.misused("-%s: %v", f.Name, config.Explain(f, value, fmt.Errorf("%q is not a number that it takes", value)))
		}
	}
	name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: ")
	if !unknown {
		return in.misused("%v", err)
	}
	var names []string
	in.flags.VisitAll(func(f *flag.Flag) { names = append(names, "-"+f.Name) })
	return in.misused("there is no flag %s.%s", name, structs.DidYouMean(name, names))
}

func (in *invocation) misused(format string, args ...any) error {
	return misuse(fmt.Sprintf(format, args...) + "\nUsage: " + in.synopsis() + " (-help has the flags and examples)")
}

// catchInterrupt has the first signal to stop end in.ctx, for a command that must
// clean up. A second one ends the process.
func (in *invocation) catchInterrupt(also ...os.Signal) {
	ctx, restore := signal.NotifyContext(in.ctx, append(also, os.Interrupt, syscall.SIGTERM)...)
	context.AfterFunc(ctx, restore)
	in.ctx = ctx
}

// given returns those of the named flags that are on the command line, each with its hyphen. A switch set to false is not.
func (in *invocation) given(names ...string) (given []string) {
	in.flags.Visit(func(f *flag.Flag) {
		if getter, ok := f.Value.(flag.Getter); slices.Contains(names, f.Name) && (!ok || getter.Get() != false) {
			given = append(given, "-"+f.Name)
		}
	})
	return given
}

// refuseUnused refuses any of the named flags, which would have no effect when it is as the words say.
func (in *invocation) refuseUnused(when string, names ...string) error {
	if given := in.given(names...); len(given) > 0 {
		return in.misused("%s has no effect %s; remove it", given[0], when)
	}
	return nil
}

// refuseTwoNames refuses a record that is named by more than one of the flags and the argument.
func (in *invocation) refuseTwoNames(what string, flags ...string) error {
	if ways := append(in.given(flags...), in.args...); len(ways) > 1 {
		return in.misused("%s and %s both name the %s; give one", ways[0], ways[1], what)
	}
	return nil
}

func (in *invocation) refuseNegativeTimes() (err error) {
	in.flags.Visit(func(f *flag.Flag) {
		if getter, ok := f.Value.(flag.Getter); ok {
			if d, _ := getter.Get().(time.Duration); d < 0 {
				err = in.misused("-%s: %s is negative; give 0s or more", f.Name, d)
			}
		}
	})
	return err
}

// startupWait is how long a command gives an agent on this machine to open its port.
const startupWait = 2 * time.Second

// connectionFlags are those that connect declares.
var connectionFlags = []string{"ca-file", "http-addr", "token", "token-file"}

// connect is parse for a command that calls an agent.
func (in *invocation) connect(least, most int, run action) action {
	in.config = api.ConfigFromEnv()
	cfg := &in.config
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
	return in.parse(least, most, func() (err error) {
		if in.client, err = api.New(*cfg); err != nil {
			return err
		}
		in.awaitLocalAgent()
		return run()
	})
}

// awaitLocalAgent lets a command follow `muster agent &` at once. If no agent comes, the command's first call says so.
func (in *invocation) awaitLocalAgent() {
	address, err := netip.ParseAddrPort(strings.TrimPrefix(in.config.Address, "http://"))
	if err != nil || !address.Addr().IsLoopback() {
		return
	}
	ctx, cancel := in.within(startupWait)
	defer cancel()
	for {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address.String())
		if err == nil {
			conn.Close()
		}
		if !errors.Is(err, syscall.ECONNREFUSED) || !rpc.Sleep(ctx, followPause) {
			return
		}
	}
}

// The pauses of a command that polls: after a failure, and after an answer.
const (
	outagePause = 250 * time.Millisecond
	followPause = 10 * time.Millisecond
)

func (in *invocation) follower() api.Follower { return api.Follower{Client: in.client, Note: in.warn} }

// within returns a context that ends after timeout, unless that is 0.
func (in *invocation) within(timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(in.ctx)
	}
	return context.WithTimeout(in.ctx, timeout)
}

func (in *invocation) noSuchApplication(name string) error {
	apps, _, _ := in.client.Applications(in.ctx, api.Query{}) // they serve only for a hint
	names := structs.Each(apps, func(app api.Application) string { return app.Name })
	return structs.NoSuchApplication(name, names)
}

// findContainer takes an ID, which starts with its application's name, or NAME/INDEX for the latest container of that index.
func (in *invocation) findContainer(id string) *api.Container {
	if name, index, hasIndex := strings.Cut(id, "/"); hasIndex && name != "" {
		containers, _, _ := in.client.Containers(in.ctx, name, api.Query{}) // a failure finds none
		containers = filtered(containers, func(c api.Container) bool { return strconv.Itoa(c.Index) == index })
		if running := filtered(containers, func(c api.Container) bool { return c.Phase == api.PhaseRunning }); len(running) > 0 {
			containers = running
		}
		if len(containers) > 0 {
			return &containers[len(containers)-1]
		}
	}
	containers, _, _ := in.client.Containers(in.ctx, id[:max(strings.LastIndex(id, "-"), 0)], api.Query{}) // a failure finds none
	if i := slices.IndexFunc(containers, func(c api.Container) bool { return c.ID == id }); i >= 0 {
		return &containers[i]
	}
	return nil
}

// listVisible returns the records that the token may see, and warns if there are others. what says which, and the right that they take.
func listVisible[T any](in *invocation, what string, list func(*api.Client) ([]T, uint64, error)) (_ []T, someHidden bool, _ error) {
	records, _, err := list(in.client.Strict())
	if api.CodeOf(err) != api.Denied {
		return records, false, err
	}
	if records, _, err = list(in.client); err == nil {
		in.warn("this token may not see every %s", what)
	}
	return records, true, err
}
