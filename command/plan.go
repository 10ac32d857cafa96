package command

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
)

var _ = declare(sectionWork,
	command{
		name: "plan", arguments: "FILE...", summary: "Show what applying files or a directory would change, and what would restart", setup: plan,
		examples: []string{"muster plan web.hcl", "muster plan -var env=prod shop/"},
	},
)

// shownValueRunes bounds a value, which may be a whole file.
const shownValueRunes = 200

func plan(in *invocation) action {
	asJSON := in.jsonFlag()
	vars := in.varFlags()
	return in.connect(1, many, func() error {
		defined, err := in.readWorkload(in.args, *vars)
		if err != nil {
			return err
		}
		previews, err := in.client.Plan(in.ctx, defined)
		if err != nil {
			return err
		} else if *asJSON {
			return printJSON(in.stdout, previews)
		}
		for _, p := range previews {
			in.showPreview(p)
		}
		return nil
	})
}

func (in *invocation) showPreview(p api.Preview) {
	if p.Action == "unchanged" {
		in.say("%s %s: unchanged", p.Kind, p.Name)
	} else {
		in.say("%s %s: would be %s%s", p.Kind, p.Name, p.Action, describeEffect(p))
	}
	in.showDifferences(p.Changes)
	if len(p.NextRuns) > 0 {
		in.say("  next runs: %s", strings.Join(structs.Each(p.NextRuns, showTime), ", "))
	}
	for _, warning := range p.Warnings {
		in.say("  warning: %s", oneLine(warning))
	}
}

func (in *invocation) showDifferences(changes []api.Difference) {
	for _, change := range changes {
		line := fmt.Sprintf("  %s: %s -> %s", change.Setting, showValue(change.Before), showValue(change.After))
		if change.Restarts {
			line += "  (restarts)"
		}
		in.say("%s", oneLine(line))
	}
}

func showValue(value string) string {
	if runes := []rune(value); len(runes) > shownValueRunes {
		return string(runes[:shownValueRunes]) + "..."
	}
	return cmp.Or(value, "(none)")
}

func describeEffect(p api.Preview) string {
	var effects []string
	add := func(n int, format string) {
		if n > 0 {
			effects = append(effects, fmt.Sprintf(format, n))
		}
	}
	if p.Runs && len(p.NextRuns) == 0 {
		effects = append(effects, "it runs from its first index")
	}
	add(p.Start, "%d to start")
	add(p.Replace, "%d to replace ("+string(p.Strategy)+")")
	add(p.Stop, "%d to stop")
	add(p.Held, "%d of them held, to run until let go")
	if p.Kind != "queue" && p.Action != "created" && p.Replace == 0 && !p.Runs {
		effects = append(effects, "nothing restarts")
	}
	if len(effects) == 0 {
		return ""
	}
	return "; " + strings.Join(effects, ", ")
}
