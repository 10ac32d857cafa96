package command

import (
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
)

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
		fmt.Fprintf(os.Stderr, "muster: %q is not a command; `muster %s-help` lists them.%s\n", group+args[0], group, suggestCommand(group, args[0]))
	}
	return (&command{name: group}).statusOf(misuse("no command is named"))
}

// habits are the words that other tools have taught people.
var habits = map[string]string{
	"alloc": "status", "deploy": "apply", "describe": "status", "diff": "plan", "get": "status", "job": "status", "kill": "stop",
	"list": "status", "ls": "status", "ps": "status", "rm": "delete", "server": "agent", "top": "usage",
}

// suggestCommand allows for a habit, a slip of the fingers, and a word that belongs in a group.
func suggestCommand(group, word string) string {
	meant := habits[group+word]
	if near := structs.DidYouMean(word, nextWords(group)); meant == "" && near != "" {
		return near
	}
	for _, cmd := range public() {
		words := strings.Fields(cmd.name)
		if i := slices.Index(words, word); meant == "" && i >= 0 && strings.HasPrefix(cmd.name, group) {
			meant = strings.Join(words[:i+1], " ")
		}
	}
	if meant == "" {
		return ""
	}
	return fmt.Sprintf(" Did you mean %q?", meant)
}

func nextWords(group string) []string { return wordsAmong(commands, group) }

func wordsAmong(among []command, group string) (words []string) {
	for _, cmd := range among {
		if rest, ok := strings.CutPrefix(cmd.name, group); ok && cmd.summary != "" {
			words = append(words, strings.Fields(rest)[0])
		}
	}
	return slices.Compact(words)
}

// listCommands gives a group of several commands one line.
func listCommands(w io.Writer, group string) {
	fmt.Fprintf(w, "Usage: muster %sCOMMAND [flags]\n", group)
	for s, title := range sectionTitles {
		words := wordsAmong(slices.DeleteFunc(slices.Clone(commands), func(c command) bool { return c.section != section(s) }), group)
		if len(words) == 0 {
			continue
		}
		fmt.Fprintf(w, "\n%s\n", paletteFor(w).paint(bold, title))
		t := newTable(w)
		for _, word := range words {
			arguments, summary := describeWord(group, word)
			t.row(strings.TrimRight("  "+word+" "+arguments, " "), summary)
		}
		t.end()
	}
	fmt.Fprintf(w, "\n`muster %sCOMMAND -help` gives a command's flags and examples.\n", group)
}

// describeWord says what follows a word, and what it does or which words can.
func describeWord(group, word string) (arguments, summary string) {
	if cmd, rest := find(strings.Fields(group + word)); cmd != nil && len(rest) == 0 {
		return cmd.arguments, cmd.summary
	}
	return "...", strings.Join(nextWords(group+word+" "), ", ")
}

// flagHelp describes a flag to the help, to completion and to the manual.
type flagHelp struct {
	// value names what the flag takes, and is empty for a switch.
	name, value, meaning string
}

func (f flagHelp) form() string { return strings.TrimSpace("-" + f.name + " " + f.value) }

// describeFlags returns the command's own flags, and those that say how to reach the agent.
func (in *invocation) describeFlags() (own, connection []flagHelp) {
	in.flags.VisitAll(func(f *flag.Flag) {
		help := flagHelp{name: f.Name}
		help.value, help.meaning = flag.UnquoteUsage(f)
		if !slices.Contains([]string{"", "0", "0s", "false"}, f.DefValue) {
			help.meaning += " (default " + f.DefValue + ")"
		}
		if slices.Contains(connectionFlags, f.Name) {
			connection = append(connection, help)
		} else {
			own = append(own, help)
		}
	})
	return own, connection
}

func (c *command) synopsis() string {
	return strings.TrimSpace(fmt.Sprintf("muster %s [flags] %s", c.name, c.arguments))
}

func (in *invocation) printHelp() {
	in.say("Usage: %s\n\n%s.", in.synopsis(), in.summary)
	section := func(title string, lines []string) {
		if len(lines) > 0 {
			fmt.Fprintf(in.stdout, "\n%s\n", paletteFor(in.stdout).paint(bold, title))
			in.say("  %s", strings.Join(lines, "\n  "))
		}
	}
	own, connection := in.describeFlags()
	section("Examples", in.examples)
	section("Flags", flagLines(own))
	section("Reaching the agent", flagLines(connection))
}

func flagLines(flags []flagHelp) (lines []string) {
	for _, f := range flags {
		lines = append(lines, f.form(), "    "+f.meaning)
	}
	return lines
}
