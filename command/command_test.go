package command

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	httpapi "github.com/muster-cluster/muster/agent/frontend/http"
	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/compat"
	"github.com/muster-cluster/muster/internal/manualtest"
)

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	for _, cmd := range public() {
		var help strings.Builder
		in, _ := inspect(&cmd)
		in.stdout = &help
		if in.printHelp(); !strings.Contains(help.String(), "Examples\n  muster "+cmd.name) {
			t.Errorf("the help has no example:\n%s", &help)
		}
		for _, example := range cmd.examples {
			words := strings.Fields(example)
			if i := slices.IndexFunc(words, func(word string) bool { return slices.Contains([]string{"<", ">", "|"}, word) }); i >= 0 {
				words = words[:i]
			}
			if found, rest := find(words[1:]); words[0] != "muster" || found == nil || found.name != cmd.name {
				t.Errorf("%q is no example of %s", example, cmd.name)
			} else if _, parsed := inspect(found, rest...); !parsed {
				t.Errorf("%q does not parse; give the command examples that do", example)
			}
		}
	}
}

// The commands that print no record: only a confirmation, a log or a script.
var withoutRecords = []string{
	"acl policy delete", "acl role delete", "acl token delete", "agent", "autoscale-nodes", "completion", "convert", "cp", "delete", "demo", "exec", "force-leave",
	"hadoop config", "join", "keygen", "kv delete", "kv import", "kv put", "leave", "lock", "operator raft remove-peer",
	"operator raft transfer-leader", "operator recover", "release", "reload", "remove", "run", "scale", "sdk drain", "sdk local", "sdk release",
	"sdk reset", "services deregister", "services register", "snapshot restore", "snapshot save", "stop", "terraform install", "validate",
	"intention check", "intention create", "intention delete", "peering delete", "peering establish", "peering export", "peering generate-token", "secret delete", "secret unseal", "volume export", "volume import", "volume move",
}

func TestWhateverPrintsRecordsTakesJSON(t *testing.T) {
	for _, cmd := range public() {
		in, _ := inspect(&cmd)
		if takes := in.flags.Lookup("json") != nil; takes == slices.Contains(withoutRecords, cmd.name) {
			t.Errorf("%s takes -json: %t; give it in.jsonFlag, or else list it in withoutRecords", cmd.name, takes)
		}
	}
}

func TestExitStatuses(t *testing.T) {
	failures := []error{
		nil, errors.New("no"), misuse("no"), fmt.Errorf("web: %w", &api.Error{Code: api.Unreachable}), &api.Error{Code: api.Overloaded},
		&api.Error{Code: api.Denied}, context.Canceled, exitStatus(7),
	}
	for name, want := range map[string][]int{
		"status": {0, 1, 2, 3, 3, 4, 130, 7},
		"kv get": {0, 1, 1, 1, 1, 1, 130, 7},
		"run":    {0, 125, 125, 125, 125, 125, 130, 7},
	} {
		cmd, _ := find(strings.Fields(name))
		in, _ := inspect(cmd)
		for i, err := range failures {
			if got := in.conclude(err); got != want[i] {
				t.Errorf("%s after %#v exits with %d, want %d", name, err, got, want[i])
			}
		}
	}
}

func TestSuggestions(t *testing.T) {
	for typed, want := range map[[2]string]string{
		{"", "stauts"}: "status", {"", "ps"}: "status", {"", "token"}: "acl token", {"kv ", "gte"}: "get",
		{"operator ", "list-peers"}: "operator raft list-peers", {"kv ", "xylophone"}: "",
	} {
		if got := suggestCommand(typed[0], typed[1]); want == "" && got != "" || want != "" && !strings.Contains(got, `"`+want+`"`) {
			t.Errorf("%q gets %q, want %q", typed, got, want)
		}
	}
	for habit, meant := range habits {
		taken, _ := find([]string{habit})
		if cmd, _ := find([]string{meant}); cmd == nil || taken != nil {
			t.Errorf("%q should be no command, and %q should be one", habit, meant)
		}
	}
}

func TestTableAlignsWhateverIsInIt(t *testing.T) {
	var out strings.Builder
	table := newTable(&out, "Name", "State", "Note")
	table.palette.on = true
	table.row("東京", "ready", "")
	table.row("e\u0301", "odd", "a\r\nb\tc")
	table.row("\x1b[2J", "failed", "\xff\u009b\u202e\r")
	table.end()
	want := "\x1b[1mName\x1b[0m     \x1b[1mState\x1b[0m   \x1b[1mNote\x1b[0m\n" +
		"東京     \x1b[32mready\x1b[0m\n" +
		"e\u0301        odd     a b c\n" +
		`\x1b[2J  ` + "\x1b[31mfailed\x1b[0m  " + `\xff\u009b\u202e\r` + "\n"
	if out.String() != want {
		t.Errorf("got\n%q, want\n%q", &out, want)
	}
}

func TestJSONIsSafeAndMeansTheSame(t *testing.T) {
	var out strings.Builder
	var decoded string
	text := "é\x1b\x7f\u009b\u202e"
	err := errors.Join(printJSON(&out, text), json.Unmarshal([]byte(out.String()), &decoded), printJSON(&out, []int(nil)))
	if want := `"é\u001b\u007f\u009b\u202e"` + "\n[]\n"; err != nil || decoded != text || out.String() != want {
		t.Errorf("got %q, which means %q, and %v; want %q", &out, decoded, err, want)
	}
}

func TestCommitOf(t *testing.T) {
	revision := debug.BuildSetting{Key: "vcs.revision", Value: "0123456789abcdef"}
	for want, info := range map[string]debug.BuildInfo{
		"0123456789ab":          {Settings: []debug.BuildSetting{revision}},
		"0123456789ab-modified": {Settings: []debug.BuildSetting{revision, {Key: "vcs.modified", Value: "true"}}},
		"ba9876543210":          {Main: debug.Module{Version: "v0.1.1-0.20260102030405-ba9876543210"}},
		"":                      {Main: debug.Module{Version: "(devel)"}},
	} {
		if got := commitOf(&info); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestCompletionRunsNoCommand(t *testing.T) {
	defer func(all []command) { commands = all }(commands)
	commands = []command{{name: "fire", summary: "Fire", setup: func(in *invocation) action {
		in.flags.Bool("now", false, "at once")
		return in.parse(0, 0, func() error {
			t.Error("it ran")
			return nil
		})
	}}}
	if got := candidatesAfter([]string{"fire"}, "-"); len(got) != 1 || got[0].word != "-now" {
		t.Errorf("got %v", got)
	}
}

func TestCompatibleCommandsAndFlags(t *testing.T) {
	var offered []string
	for _, cmd := range public() {
		offered = append(offered, cmd.name)
		in, _ := inspect(&cmd)
		in.flags.VisitAll(func(f *flag.Flag) {
			line := cmd.name + " -" + f.Name
			if toggle, ok := f.Value.(interface{ IsBoolFlag() bool }); !ok || !toggle.IsBoolFlag() {
				line += " VALUE"
			}
			offered = append(offered, line)
		})
	}
	compat.Baseline(t, "commands", offered)
}

// parameterName is of no concern to a route's callers.
var parameterName = regexp.MustCompile(`\{\w+`)

func TestCompatibleRoutes(t *testing.T) {
	var offered []string
	for _, pattern := range httpapi.Patterns() {
		if strings.Contains(pattern, " ") { // one without a method only says what muster lacks
			offered = append(offered, parameterName.ReplaceAllString(pattern, "{"))
		}
	}
	compat.Baseline(t, "routes", offered)
}

func TestReferenceIsCurrent(t *testing.T) {
	for _, name := range []string{"MUSTER_HTTP_ADDR", "MUSTER_CACERT", "CONSUL_HTTP_ADDR", "CONSUL_CACERT"} {
		t.Setenv(name, "") // they would show as defaults
	}
	page := manualtest.New("Command reference", "See also [the command line](cli.md). Every command that calls an agent also takes these flags:")
	writeFlags := func(flags []flagHelp) {
		if len(flags) > 0 {
			page.Table("Flag", "Meaning")
		}
		for _, f := range flags {
			page.Row(manualtest.Code(f.form()), f.meaning)
		}
	}
	status, _ := find([]string{"status"})
	in, _ := inspect(status)
	_, connection := in.describeFlags()
	writeFlags(connection)

	current := section(-1)
	for _, cmd := range public() {
		if cmd.section != current {
			current = cmd.section
			page.Paragraph("## %s", sectionTitles[current])
		}
		page.Paragraph("### %s\n\n`%s`\n\n%s.\n\n```sh\n%s\n```", cmd.name, cmd.synopsis(), cmd.summary, strings.Join(cmd.examples, "\n"))
		in, _ := inspect(&cmd)
		if own, _ := in.describeFlags(); in.flags.Lookup("config-dir") == nil {
			writeFlags(own)
		} else {
			page.Paragraph("It takes the flags of the [configuration reference](config-reference.md).")
		}
	}
	page.Check(t, "cli-reference.md")
}
