package workload

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/muster-cluster/muster/internal/manualtest"
)

func TestReferenceIsCurrent(t *testing.T) {
	page := manualtest.New("Workload reference", "These are all the settings of a [workload file](workloads.md). `port.static` is `static` in a `port` block.\n"+
		"Durations, sizes and percentages are strings, such as `\"30s\"`, `\"64MiB\"` and `\"70%\"`.")
	section := func(title string, outlines []Outline, pages ...string) {
		page.Paragraph("## %s", title)
		page.Table("Setting", "Type", "Explained in")
		page.Row(manualtest.Code("name"), "string", "[Names](variables.md#names)")
		for _, o := range outlines {
			page.Row(manualtest.Code(o.Name), typeOf(o), explanationOf(t, o.Name, pages))
			for _, inner := range o.Inner {
				if inner.Name != o.Label {
					page.Row(manualtest.Code(o.Name+"."+inner.Name), typeOf(inner), "")
				}
			}
		}
	}
	section("Fleets and jobs", SpecOutline(), "workloads.md", "containers.md", "images.md", "volumes.md", "tasks.md", "secrets.md", "templates.md", "mesh.md", "games.md", "gangs.md", "runs.md", "scaling.md", "peering.md")
	section("Queues", QueueOutline(), "queues.md", "workloads.md")
	page.Check(t, "workload-reference.md")
}

func typeOf(o Outline) string {
	switch {
	case o.Label != "":
		return "blocks, each labelled with its " + o.Label
	case o.Inner != nil:
		return "block"
	case o.Type == cty.DynamicPseudoType:
		return "string or object"
	}
	return o.Type.FriendlyName()
}

// settingsOfTasks heads a section that repeats names of a container's settings, for its tasks.
const settingsOfTasks = "Their settings"

// explanationOf links to the section that has a setting in the first cell of a row, or else in its text or an example.
func explanationOf(t *testing.T, setting string, pages []string) string {
	for _, format := range []string{"^\\|[^|]*`%s[` ]", "`%s[` ]", `^ +%s +[="{]`} {
		mentions := regexp.MustCompile(fmt.Sprintf(format, setting))
		for _, name := range pages {
			heading := ""
			for line := range strings.SplitSeq(manualtest.Read(t, "website", name), "\n") {
				if title, ok := strings.CutPrefix(line, "## "); ok {
					heading = title
				} else if heading != "" && heading != settingsOfTasks && mentions.MatchString(line) {
					return fmt.Sprintf("[%s](%s#%s)", heading, name, manualtest.Anchor(heading))
				}
			}
		}
	}
	t.Errorf("none of %q explains the setting %s", pages, setting)
	return ""
}
