// Package command is the command line, one file a command. It reaches a cluster
// only through package api.
package command

import (
	"cmp"
	"slices"
	"strings"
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
