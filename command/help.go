package command

import (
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
		fmt.Fprintf(os.Stderr, "muster: %q is not a command; `muster %s-help` lists them.%s\n",
			group+args[0], group, structs.DidYouMean(args[0], nextWords(group)))
	}
	return exitUsage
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
		fmt.Fprintf(w, "\n%s\n", title)
		t := newTable(w)
		for _, word := range words {
			if cmd, rest := find(strings.Fields(group + word)); cmd != nil && len(rest) == 0 {
				t.row("  "+word+" "+cmd.arguments, cmd.summary)
			} else {
				t.row("  "+word+" ...", strings.Join(nextWords(group+word+" "), ", "))
			}
		}
		t.end()
	}
	fmt.Fprintf(w, "\n`muster %sCOMMAND -help` lists a command's flags.\n", group)
}
