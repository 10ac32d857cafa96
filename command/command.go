// Package command is the command line, one file a command. It reaches a cluster
// only through package api.
package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/api"
)

// command is one thing that the binary does. Its name may be several words.
type command struct {
	name, arguments string
	// summary is empty for a command that only muster itself runs.
	summary string
	// examples are shell lines, by default the bare command. A test checks that they parse.
	examples []string
	// setup only declares flags, since help and completion call it too. It returns what the command does.
	setup   func(*invocation) action
	section section
}

// action is what a command does.
type action func() error

// section is a heading in the list of commands.
type section int

const (
	sectionStart section = iota
	sectionWork
	sectionCatalog
	sectionCluster
)

var sectionTitles = []string{"Getting started", "Work", "Catalog and keys", "Cluster"}

// commands is sorted by section and name.
var commands []command

// declare adds commands. Each file declares its own.
func declare(s section, declared ...command) []command { //nolint:unparam // a result lets a file call it in a declaration
	for _, cmd := range declared {
		if cmd.section = s; len(cmd.examples) == 0 {
			cmd.examples = []string{"muster " + cmd.name}
		}
		commands = append(commands, cmd)
	}
	slices.SortFunc(commands, func(a, b command) int { return cmp.Or(cmp.Compare(a.section, b.section), cmp.Compare(a.name, b.name)) })
	return declared
}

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
	in := newInvocation(cmd, rest)
	return in.conclude(cmd.setup(in)())
}

// public returns the commands that people run.
func public() []command {
	return slices.DeleteFunc(slices.Clone(commands), func(c command) bool { return c.summary == "" })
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

// The exit statuses that are not a container's.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitUnavailable = 3
	exitDenied      = 4
	// exitNotRun stands for all of those in a command that returns a container's status.
	exitNotRun      = 125
	exitInterrupted = 130
)

var (
	// consulCommands have only exitFailed, since scripts that were written for Consul expect no other.
	consulCommands = []string{
		"acl", "agent", "catalog", "force-leave", "join", "kv", "leave", "lock", "maint", "members",
		"operator", "reload", "services", "snapshot", "validate", "watch",
	}
	containerCommands = []string{"exec", "run"}
)

// exitStatus ends a command that has said all that there is to say.
type exitStatus int

func (e exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// misuse is a mistake in the command line.
type misuse string

func (m misuse) Error() string { return string(m) }

// conclude reports how a command ended, and returns its exit status.
func (in *invocation) conclude(err error) int {
	status, said := errors.AsType[exitStatus](err)
	switch {
	case said || err == nil:
		return int(status)
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	}
	text := printable(err.Error())
	if strings.HasPrefix(text, "ACL not found") { // Consul's clients match these words, so the agent adds no advice
		text += "; check -token, MUSTER_TOKEN and MUSTER_TOKEN_FILE, or ask an administrator for another"
	}
	fmt.Fprintln(in.stderr, paletteFor(in.stderr).paint(red, "muster "+in.name+":"), text)
	return in.statusOf(err)
}

func (c *command) statusOf(err error) int {
	group, _, _ := strings.Cut(c.name, " ")
	_, misused := errors.AsType[misuse](err)
	switch {
	case slices.Contains(consulCommands, group):
		return exitFailed
	case slices.Contains(containerCommands, group):
		return exitNotRun
	case misused:
		return exitUsage
	case api.IsTemporary(err):
		return exitUnavailable
	case api.CodeOf(err) == api.Denied:
		return exitDenied
	}
	return exitFailed
}
