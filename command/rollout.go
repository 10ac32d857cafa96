package command

import (
	"cmp"
	"errors"
	"strconv"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
)

var _ = declare(sectionWork,
	command{
		name: "restart", arguments: "NAME", summary: "Replace a fleet's containers by its strategy, run a job again, or restart one container", setup: steer("restart"),
		examples: []string{"muster restart -wait web", "muster restart web-4kq7zr2m"},
	},
	command{
		name: "promote", arguments: "FLEET", summary: "Let a rollout go on beyond its canaries", setup: steer("promote"),
		examples: []string{"muster promote web", "muster promote web -expect 4"},
	},
	command{
		name: "pause", arguments: "FLEET", summary: "Halt a rollout", setup: steer("pause"),
		examples: []string{"muster pause web"},
	},
	command{
		name: "resume", arguments: "FLEET", summary: "Go on with a rollout that is paused", setup: steer("resume"),
		examples: []string{"muster resume web"},
	},
	command{
		name: "rollback", arguments: "FLEET", summary: "Go back to an earlier revision", setup: steer("rollback"),
		examples: []string{"muster rollback web", "muster rollback web -to 3"},
	},
	command{
		name: "revisions", arguments: "NAME [[FROM] TO]", summary: "List the revisions that are kept, or show the difference between two", setup: listRevisions,
		examples: []string{"muster revisions web", "muster revisions web 3 5"},
	},
)

func steer(verb string) func(*invocation) action {
	return func(in *invocation) action {
		wait := in.flags.Bool("wait", false, "show progress until it is ready or has ended, as apply does")
		expect, to := new(uint), new(uint)
		in.flags.Func("expect", "do nothing, and fail, unless this is the current `revision`", func(text string) error {
			revision, err := strconv.ParseUint(text, 10, 31)
			if *expect = uint(revision); err != nil || revision == 0 {
				return errors.New("give a revision, from 1 up")
			}
			return nil
		})
		if verb == "rollback" {
			in.flags.UintVar(to, "to", 0, "the `revision`; by default the last one that worked")
		}
		force, failed := new(bool), new(bool)
		if verb == "restart" {
			in.flags.BoolVar(force, "force", false, "restart one container even if it is held")
			in.flags.BoolVar(failed, "failed", false, "run again only what has failed in a job's pipeline")
		}
		in.jsonFlag()
		return in.connect(1, 1, func() error {
			name := in.args[0]
			if c := in.containerNamed(name); c != nil && verb == "restart" {
				return in.restartContainer(c, *force, *wait)
			} else if err := in.refuseUnused("but for one container", "force"); err != nil {
				return err
			}
			order := api.Order{Action: verb, To: int(*to), Expect: int(*expect)}
			if *failed {
				order.Action = "retry"
			}
			steered, err := in.client.Steer(in.ctx, name, order)
			if err == nil {
				err = announce(in, steered)
			}
			if err != nil {
				return err
			}
			if in.say("%s %s: %s", steered.Kind, name, steered.Message); !*wait || verb == "pause" {
				return nil
			} else if *failed || steered.Others > 0 {
				return in.awaitPipeline(name)
			}
			return in.awaitApplications(in.ctx, []api.Applied{{Name: name, Revision: steered.Revision}})
		})
	}
}

func (in *invocation) restartContainer(c *api.Container, force, wait bool) error {
	if err := in.refuseUnused("for one container", "expect", "json", "failed"); err != nil {
		return err
	}
	if err := in.endContainer(c, ending{force: force}, "restarted", (*api.Client).RestartContainer); err != nil || !wait {
		return err
	}
	app, _, err := in.client.Application(in.ctx, c.Application, api.Query{})
	if err != nil {
		return err
	}
	return in.awaitApplications(in.ctx, []api.Applied{{Name: app.Name, Revision: app.Revision}})
}

func listRevisions(in *invocation) action {
	asJSON := in.jsonFlag()
	return in.connect(1, 3, func() error {
		if len(in.args) > 1 {
			return in.compareRevisions(*asJSON)
		}
		revisions, _, err := in.client.Revisions(in.ctx, in.args[0], api.Query{})
		switch {
		case err != nil:
			return err
		case len(revisions) == 0:
			return in.noSuchApplication(in.args[0])
		case *asJSON:
			return printJSON(in.stdout, revisions)
		}
		t := newTable(in.stdout, "Revision", "Age", "Containers", "Author", "Cause")
		defer t.end()
		for _, r := range revisions {
			if r.Failed {
				r.Cause += "; it failed, or its rollout never finished"
			}
			if r.Superseded {
				r.Cause += "; superseded before its rollout finished"
			}
			if r.Rejected {
				r.Cause += "; rolled back from"
			}
			t.row(strconv.Itoa(r.Number), age(r.CreatedAt), strconv.Itoa(r.Live), cmp.Or(r.Author, "-"), r.Cause)
		}
		return nil
	})
}

// compareRevisions takes one number for what that revision changed.
func (in *invocation) compareRevisions(asJSON bool) error {
	to, badTo := strconv.ParseUint(in.args[len(in.args)-1], 10, 31)
	from, badFrom := strconv.ParseUint(in.args[1], 10, 31)
	if badTo != nil || badFrom != nil || to == 0 {
		return in.misused("give the numbers of revisions, which `muster revisions %s` lists", in.args[0])
	} else if len(in.args) == 2 {
		from = to - 1
	}
	differences, err := in.client.CompareRevisions(in.ctx, in.args[0], int(from), int(to))
	switch {
	case err != nil:
		return err
	case asJSON:
		return printJSON(in.stdout, differences)
	}
	in.say("from revision %d to %d: %s", from, to, structs.Plural(len(differences), "difference"))
	in.showDifferences(differences)
	return nil
}
