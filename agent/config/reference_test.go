package config

import (
	"flag"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/internal/manualtest"
)

func TestReferenceIsCurrent(t *testing.T) {
	page := manualtest.New("Configuration reference", "These are the flags of `muster agent`, and their keys in a [file](configuration.md). "+
		"`ports.http` is `http` in a `ports` block.")
	flags, keys := flag.NewFlagSet("agent", flag.ContinueOnError), newLoader().readers()
	Flags(flags)
	page.Table("Flag", "Key", "Meaning")
	flags.VisitAll(func(f *flag.Flag) {
		value, meaning := flag.UnquoteUsage(f)
		key := ""
		if keys[keyOf(f.Name)] != nil {
			key = manualtest.Code(keyOf(f.Name))
		}
		page.Row(manualtest.Code(strings.TrimSpace("-"+f.Name+" "+value)), key, meaning)
		delete(keys, keyOf(f.Name))
	})
	page.Paragraph("## Only in files\n\nSee [configuring an agent](configuration.md), and [services, checks and DNS](services.md), for these:")
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if consulOnly[key] == nil {
			lines = append(lines, "- "+manualtest.Code(key))
		}
	}
	page.Paragraph("%s", strings.Join(lines, "\n"))
	page.Paragraph("## Consul's settings that have no effect\n\nThe agent warns of each, and [goes on](configuration.md#consuls-files).")
	page.Paragraph("%s", consulKeysLike(harmless))
	page.Paragraph("With `key_file`, which takes their place, these too:")
	page.Paragraph("%s", consulKeysLike(needsKey))
	page.Check(t, "config-reference.md")
}

func consulKeysLike(like verdict) string {
	var keys []string
	for _, key := range slices.Sorted(maps.Keys(consulOnly)) {
		if reflect.ValueOf(consulOnly[key]).Pointer() == reflect.ValueOf(like).Pointer() {
			keys = append(keys, manualtest.Code(key))
		}
	}
	var lines []string
	for line := range slices.Chunk(keys, 5) {
		lines = append(lines, strings.Join(line, ", "))
	}
	return strings.Join(lines, ",\n")
}
