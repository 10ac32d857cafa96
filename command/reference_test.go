package command

import (
	"strings"
	"testing"

	"github.com/muster-cluster/muster/internal/manualtest"
)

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
