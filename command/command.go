// Package command is the command line, one file a command. It reaches a cluster
// only through package api. It is muster's own.
package command

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
)

// command is one thing that the binary does. Its name may be several words.
type command struct {
	name, arguments string
	// summary is empty for a command that only muster itself runs.
	summary string
	run     func(*invocation) error
	section section
}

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
		cmd.section = s
		commands = append(commands, cmd)
	}
	slices.SortFunc(commands, func(a, b command) int { return cmp.Or(cmp.Compare(a.section, b.section), cmp.Compare(a.name, b.name)) })
	return declared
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
