// Package command is the command line, one file a command. It reaches a cluster
// only through package api. It is muster's own.
package command

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
)

// command is one thing that the binary does. Its name may be several words.
type command struct {
	name, arguments string
	// summary is empty for a command that only muster itself runs.
	summary string
	run     func(*invocation) error
}

var commands = []command{
	{"demo", "", "Run three servers, a web fleet and a job on this machine", demo},
	{"agent", "", "Run the agent that every machine of a cluster has", runAgent},

	{"apply", "FILE", "Create or change the fleets and jobs in a file, and wait for them", apply},
	{"run", "-- COMMAND...", "Run one container, stream its output and return its exit status", runOnce},
	{"status", "[NAME]", "Show all fleets and jobs, or one with its containers and events", status},
	{"logs", "NAME", "Print the output of a fleet, a job or a container", logs},
	{"scale", "NAME COUNT", "Set the size of a fleet", scale},
	{"stop", "NAME", "End the containers of a fleet or job, and keep its definition", stop},
	{"delete", "NAME", "End the containers of a fleet or job, and forget it", deleteApplication},

	{"members", "", "List the agents", members},
	{"join", "ADDRESS...", "Have the agent join others", join},
	{"leave", "", "Have the agent end its containers, leave the cluster and stop", leave},
	{"force-leave", "NODE", "Remove a failed agent for good", forceLeave},
	{"version", "", "Print the version", version},

	{"keeper", "", "", runKeeper},
	{"demo web", "ADDRESS", "", demoWeb},
	{"demo shard", "INDEX", "", demoShard},
}

// The exit statuses that are not a container's.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// exitStatus ends a command that has said all that there is to say.
type exitStatus int

func (e exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// Main runs a command line, and returns the exit status.
func Main(args []string) int {
	switch {
	case len(args) > 0 && slices.Contains([]string{"-v", "-version", "--version"}, args[0]):
		args[0] = "version"
	case len(args) > 1 && args[0] == "help":
		args = append(args[1:], "-help")
	}
	cmd, rest := find(args)
	if cmd == nil {
		return explainCommands(args)
	}
	in := &invocation{
		command: cmd, ctx: context.Background(), args: rest, flags: flag.NewFlagSet(cmd.name, flag.ContinueOnError),
		stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr,
	}
	err := cmd.run(in)
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	switch {
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	case err != nil:
		fmt.Fprintf(in.stderr, "muster %s: %v\n", cmd.name, err)
		return exitFailed
	}
	return 0
}

// find returns the command with the longest name that args start with, and the rest of args.
func find(args []string) (found *command, rest []string) {
	for i := range commands {
		words := strings.Fields(commands[i].name)
		if len(args) >= len(words) && slices.Equal(args[:len(words)], words) && (found == nil || len(args)-len(words) < len(rest)) {
			found, rest = &commands[i], args[len(words):]
		}
	}
	return found, rest
}

// explainCommands answers a line that names no command with the words that could come next.
func explainCommands(args []string) int {
	group := ""
	for len(args) > 0 && len(nextWords(group+args[0]+" ")) > 0 {
		group, args = group+args[0]+" ", args[1:]
	}
	switch {
	case len(args) == 0:
		listCommands(os.Stderr, group)
	case slices.Contains([]string{"help", "-h", "-help", "--help"}, args[0]):
		listCommands(os.Stdout, group)
		return 0
	default:
		fmt.Fprintf(os.Stderr, "muster: %q is not a command; `muster %s-help` lists them.%s\n",
			group+args[0], group, structs.DidYouMean(args[0], nextWords(group)))
	}
	return exitUsage
}

func nextWords(group string) (words []string) {
	for _, cmd := range commands {
		if rest, ok := strings.CutPrefix(cmd.name, group); ok && cmd.summary != "" {
			words = append(words, strings.Fields(rest)[0])
		}
	}
	return slices.Compact(words)
}

// listCommands gives a group of several commands one line.
func listCommands(w io.Writer, group string) {
	fmt.Fprintf(w, "Usage: muster %sCOMMAND [flags]\n\n", group)
	t := newTable(w)
	for _, word := range nextWords(group) {
		if cmd, rest := find(strings.Fields(group + word)); cmd != nil && len(rest) == 0 {
			t.row("  "+word+" "+cmd.arguments, cmd.summary)
		} else {
			t.row("  "+word+" ...", strings.Join(nextWords(group+word+" "), ", "))
		}
	}
	t.end()
	fmt.Fprintf(w, "\n`muster %sCOMMAND -help` lists a command's flags.\n", group)
}
