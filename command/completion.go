package command

import (
	"context"
	"embed"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/muster-cluster/muster/api"
)

var _ = declare(sectionStart,
	command{
		name: "completion", arguments: "SHELL", summary: "Print the script with which bash, zsh or fish completes commands, flags and names", setup: completion,
		examples: []string{"muster completion bash > ~/.local/share/bash-completion/completions/muster", "muster completion fish | source"},
	},
	command{name: "completion offers", arguments: "WORD...", setup: func(in *invocation) action { return in.printCandidates }},
)

//go:embed shells
var shellScripts embed.FS

var shells = []string{"bash", "fish", "zsh"}

func completion(in *invocation) action {
	return in.parse(1, 1, func() error {
		if !slices.Contains(shells, in.args[0]) {
			return in.misused("there is no script for %q, only for %s", in.args[0], strings.Join(shells, ", "))
		}
		script, err := shellScripts.ReadFile("shells/muster." + in.args[0])
		if err == nil {
			_, err = in.stdout.Write(script)
		}
		return err
	})
}

// candidate is a word that could be typed next.
type candidate struct{ word, about string }

// completeFiles, alone, has the shell complete a path.
var completeFiles = candidate{word: ":files"}

// printCandidates is what the scripts call. Its arguments are the words after "muster", up to the unfinished one.
func (in *invocation) printCandidates() error {
	if len(in.args) == 0 {
		return nil
	}
	typed, current := in.args[:len(in.args)-1], in.args[len(in.args)-1]
	if len(typed) > 0 && typed[0] == "help" {
		typed = typed[1:]
	}
	for _, c := range candidatesAfter(typed, current) {
		if c == completeFiles || strings.HasPrefix(c.word, current) {
			in.say("%s", strings.TrimSpace(c.word+"\t"+oneLine(c.about)))
		}
	}
	return nil
}

func candidatesAfter(typed []string, current string) (candidates []candidate) {
	cmd, rest := find(typed)
	if cmd == nil {
		group := strings.TrimLeft(strings.Join(typed, " ")+" ", " ")
		for _, word := range nextWords(group) {
			_, summary := describeWord(group, word)
			candidates = append(candidates, candidate{word, summary})
		}
		return candidates
	} else if cmd.summary == "" || slices.Contains(rest, "--") {
		return nil
	}
	in, _ := inspect(cmd, rest...) // an unfinished line need not parse
	own, connection := in.describeFlags()
	flags := slices.Concat(own, connection)
	valueOf := func(word string) string {
		i := slices.IndexFunc(flags, func(f flagHelp) bool { return word == "-"+f.name || word == "--"+f.name })
		if i < 0 {
			return ""
		}
		return flags[i].value
	}
	switch name, _, hasValue := strings.Cut(current, "="); {
	case in.flagsFirst && len(in.args) > 0 && strings.HasPrefix(current, "-"): // it is the other command's
		return nil
	case len(rest) > 0 && valueOf(rest[len(rest)-1]) != "":
		return in.candidatesFor(valueOf(rest[len(rest)-1]), "")
	case hasValue:
		return in.candidatesFor(valueOf(name), name+"=")
	case strings.HasPrefix(current, "-"):
		for _, f := range flags {
			candidates = append(candidates, candidate{"-" + f.name, f.meaning})
		}
		return candidates
	case cmd.name == "delete" && slices.Contains(rest, "-queue"):
		return in.candidatesFor("queue", "")
	}
	return in.candidatesFor(cmd.placeholder(len(in.args)), "")
}

// completionTimeout bounds how long the tab key can hang.
const completionTimeout = 3 * time.Second

// shellWord matches what needs no quoting. Others are not offered, since a shell would act on them.
var shellWord = regexp.MustCompile(`^\w[\w.:-]*$`)

// candidatesFor completes an argument or a flag's value, by its word in the help.
func (in *invocation) candidatesFor(placeholder, prefix string) (candidates []candidate) {
	switch placeholder {
	case "FILE", "PATH", "file", "directory", "path", "program":
		return []candidate{completeFiles}
	case "SHELL":
		for _, shell := range shells {
			candidates = append(candidates, candidate{word: shell})
		}
		return candidates
	}
	client, err := api.New(in.config)
	if err != nil {
		return nil
	}
	ctx, cancel := in.within(completionTimeout)
	defer cancel()
	for _, c := range liveNames(ctx, client, placeholder) {
		if shellWord.MatchString(c.word) {
			candidates = append(candidates, candidate{prefix + c.word, c.about})
		}
	}
	return candidates
}

// liveNames asks the agent. Completion has nowhere to show an error, so a failure gives no names.
func liveNames(ctx context.Context, client *api.Client, placeholder string) (candidates []candidate) {
	anyServer := api.Query{Stale: true}
	switch placeholder {
	case "NAME", "FLEET":
		apps, _, _ := client.Applications(ctx, anyServer)
		for _, app := range apps {
			if placeholder == "NAME" || app.Kind == api.Fleet {
				candidates = append(candidates, candidate{app.Name, string(app.Kind) + ", " + string(app.State)})
			}
		}
	case "NODE", "node", "SERVER":
		members, _ := client.Members(ctx)
		for _, m := range members {
			if placeholder != "SERVER" || m.IsServer() {
				candidates = append(candidates, candidate{m.Name, m.Status.String()})
			}
		}
	case "queue":
		queues, _, _ := client.Queues(ctx, anyServer)
		for _, q := range queues {
			candidates = append(candidates, candidate{q.Name, q.State})
		}
	}
	return candidates
}
