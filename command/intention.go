package command

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/muster-cluster/muster/api"
)

var _ = declare(sectionWork,
	command{
		name: "intention create", arguments: "SOURCE DESTINATION", summary: "Allow one service to call another through the mesh, or deny that", setup: createIntention,
		examples: []string{"muster intention create reports db", "muster intention create -deny -replace reports db"},
	},
	command{
		name: "intention list", summary: "List the intentions, in the order in which they count", setup: listIntentions,
		examples: []string{"muster intention list"},
	},
	command{
		name: "intention check", arguments: "SOURCE DESTINATION", summary: "Say whether one service may call another, and fail if not", setup: checkIntention,
		examples: []string{"muster intention check app db"},
	},
	command{
		name: "intention delete", arguments: "SOURCE DESTINATION", summary: "Delete an intention, and close the connections that only it allowed", setup: deleteIntention,
		examples: []string{"muster intention delete reports db"},
	},
)

func createIntention(in *invocation) action {
	allow := in.flags.Bool("allow", false, "allow the connections, which is the default")
	deny := in.flags.Bool("deny", false, "deny them")
	replace := in.flags.Bool("replace", false, "replace any that there is between the two")
	description := in.flags.String("description", "", "a `text` that says why")
	return in.connect(2, 2, func() error {
		intention, expect := api.Intention{SourceName: in.args[0], DestinationName: in.args[1], Action: api.IntentionAllow, Description: *description}, new(uint64)
		if *deny && *allow {
			return errors.New("give only one of -allow and -deny")
		} else if *deny {
			intention.Action = api.IntentionDeny
		}
		if *replace {
			expect = nil
		}
		if err := in.client.PutIntention(in.ctx, intention, expect); err != nil {
			return err
		}
		in.say("intention %s => %s: %s", in.args[0], in.args[1], intention.Action)
		in.warnOfDestination(in.args[1])
		return nil
	})
}

// isOpen reports whether a fleet takes no connection through the mesh.
func (in *invocation) isOpen(name string) bool {
	app, _, err := in.client.Application(in.ctx, name, api.Query{})
	return err == nil && app.Template != nil && !slices.ContainsFunc(app.Template.Ports, func(p api.Port) bool { return len(p.Allow) > 0 })
}

func (in *invocation) warnOfDestination(name string) {
	plain, _, _ := in.client.Instances(in.ctx, name, api.Selection{}, api.Query{}) // it serves only for a warning
	if in.isOpen(name) {
		in.warn("no port of %s has allow, so it is open to all, and no intention has an effect on it", name)
	} else if len(plain) > 0 && !in.client.IsInMesh(in.ctx, name) {
		in.warn("upstreams now reach %s only by mutual TLS, and none of its instances has a proxy for that", name)
	}
}

func listIntentions(in *invocation) action {
	asJSON := in.jsonFlag()
	return in.connect(0, 0, func() error {
		intentions, _, err := in.client.Intentions(in.ctx, api.Query{})
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(in.stdout, intentions)
		case len(intentions) == 0:
			in.say("There are no intentions that you may read; a port's allow or `muster intention create` makes them.")
			return nil
		}
		t := newTable(in.stdout, "Source", "Destination", "Action", "Note")
		defer t.end()
		for _, i := range intentions {
			t.row(i.Source(), i.DestinationName, string(i.Action), cmp.Or(i.Description, map[bool]string{true: "from the fleet's allow"}[i.Declared]))
		}
		return nil
	})
}

func checkIntention(in *invocation) action {
	return in.connect(2, 2, func() error {
		check, err := in.client.CheckIntention(in.ctx, in.args[0], in.args[1])
		if err != nil {
			return err
		}
		if in.isOpen(in.args[1]) {
			check = api.IntentionCheck{Allowed: true, Reason: "No port of it has allow, so it is open to all, whatever the intentions say"}
		} else if !check.Allowed {
			return fmt.Errorf("denied. %s", check.Reason)
		}
		in.say("allowed. %s", check.Reason)
		return nil
	})
}

func deleteIntention(in *invocation) action {
	return in.connect(2, 2, func() error {
		err := in.client.DeleteIntention(in.ctx, in.args[0], in.args[1])
		if err == nil {
			in.say("intention %s => %s: deleted", in.args[0], in.args[1])
		}
		return err
	})
}
