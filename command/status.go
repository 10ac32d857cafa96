package command

import (
	"slices"
	"time"

	"github.com/muster-cluster/muster/api"
)

var _ = declare(sectionWork,
	command{
		name: "status", arguments: "[NAME]", summary: "Show all fleets and jobs, or one with its containers and events", setup: status,
		examples: []string{"muster status", "muster status web -json"},
	},
)

func status(in *invocation) action {
	asJSON := in.jsonFlag()
	all := in.flags.Bool("all", false, "list every result, and every ended container that is on record")
	return in.connect(0, 1, func() error {
		if len(in.args) == 0 && *all {
			return in.refuseUnused("without a NAME", "all")
		} else if len(in.args) == 0 {
			return in.showApplications(*asJSON)
		}
		app, _, err := in.client.Application(in.ctx, in.args[0], api.Query{})
		if api.CodeOf(err) == api.NotFound {
			return in.noSuchApplication(in.args[0])
		} else if err != nil {
			return err
		}
		containers, _, err := in.client.Containers(in.ctx, app.Name, api.Query{})
		if err != nil {
			return err
		}
		results, _, err := in.client.Results(in.ctx, app.Name, api.Query{})
		if err != nil {
			return err
		}
		usages := in.usageOf(app)
		if *asJSON {
			return printJSON(in.stdout, struct {
				*api.Application
				Containers []api.Container
				Results    []api.Result `json:",omitempty"`
				Usage      []api.Usage  `json:",omitempty"`
			}{app, containers, results, usages})
		}
		in.showApplication(app)
		in.showResults(results, *all)
		in.showContainers(slices.Clone(containers), *all)
		if len(usages) > 0 {
			in.say("")
			in.showUsage(usages, containers)
		}
		in.say("\nEvents")
		for _, event := range app.Events {
			in.say("  %s  %s", event.Time.Local().Format(time.DateTime), oneLine(event.Message))
		}
		return nil
	})
}

// usageOf does without what only the nodes know, rather than keep back the rest.
func (in *invocation) usageOf(app *api.Application) []api.Usage {
	if app.Running == 0 {
		return nil
	}
	usages, err := in.client.Usage(in.ctx, app.Name)
	if err != nil {
		in.warn("real use is not known: %v", err)
	}
	return usages
}

func (in *invocation) showApplications(asJSON bool) error {
	apps, someHidden, err := listVisible(in, "fleet and job; that takes read on each queue",
		func(c *api.Client) ([]api.Application, uint64, error) { return c.Applications(in.ctx, api.Query{}) })
	switch {
	case err != nil:
		return err
	case asJSON:
		return printJSON(in.stdout, apps)
	case len(apps) == 0 && someHidden:
		return nil
	case len(apps) == 0:
		in.say("There are no fleets or jobs; `muster apply FILE` adds some.")
		return nil
	}
	t := newTable(in.stdout, "Name", "Kind", "Queue", "State", "Age", "Progress")
	defer t.end()
	for _, app := range apps {
		t.row(app.Name, string(app.Kind), app.Queue, string(app.State), age(app.CreatedAt), progress(&app))
	}
	return nil
}
