package command

import (
	"cmp"
	"fmt"
	"regexp"
	"runtime"
	"runtime/debug"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
)

var _ = declare(sectionStart,
	command{
		name: "version", summary: "Print the version, and the commit that it was built from", setup: version,
		examples: []string{"muster version -json"},
	},
)

func version(in *invocation) action {
	asJSON := in.jsonFlag()
	return in.parse(0, 0, func() error {
		info, _ := debug.ReadBuildInfo()
		commit := commitOf(info)
		if *asJSON {
			return printJSON(in.stdout, struct {
				Version, Commit, Go string
				Format              int
			}{structs.Version, commit, runtime.Version(), fsm.FormatVersion})
		}
		in.say("muster %s (commit %s, format %d, %s)", structs.Version, cmp.Or(commit, "unknown"), fsm.FormatVersion, runtime.Version())
		return nil
	})
}

// pseudoVersion matches the version that Go gives to a commit with no tag.
var pseudoVersion = regexp.MustCompile(`\d{14}-([0-9a-f]{12})$`)

// commitOf returns the commit that Go noted in a build, if it did.
func commitOf(info *debug.BuildInfo) string {
	if info == nil {
		return ""
	}
	settings := map[string]string{}
	for _, s := range info.Settings {
		settings[s.Key] = s.Value
	}
	commit := fmt.Sprintf("%.12s", settings["vcs.revision"])
	if settings["vcs.modified"] == "true" {
		return commit + "-modified"
	} else if match := pseudoVersion.FindStringSubmatch(info.Main.Version); match != nil {
		return match[1]
	}
	return commit
}
