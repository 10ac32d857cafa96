package command

import (
	"maps"
	"slices"

	"github.com/muster-cluster/muster/api"
)

var _ = declare(sectionCatalog,
	command{
		name: "maint", summary: "Take the agent's node or one of its services out of discovery, or list what is out", setup: maint,
		examples: []string{"muster maint -enable -reason upgrade", "muster maint -disable"},
	},
)

func maint(in *invocation) action {
	enable, disable := in.flags.Bool("enable", false, "begin maintenance"), in.flags.Bool("disable", false, "end maintenance")
	service := in.flags.String("service", "", "the `ID` of a service (default the whole node)")
	reason, asJSON := in.flags.String("reason", "", "`text` that says why, with -enable"), in.jsonFlag()
	return in.connect(0, 0, func() error {
		switch {
		case *enable && *disable:
			return in.misused("give only one of -enable and -disable")
		case !*enable && *reason != "":
			return in.misused("-reason goes with -enable")
		case !*enable && !*disable && *service != "":
			return in.misused("-service goes with -enable or -disable")
		case !*enable && !*disable:
			return listMaintenance(in, *asJSON)
		case *asJSON:
			return in.refuseUnused("with -enable or -disable, which print no record", "json")
		}
		if err := in.client.SetMaintenance(in.ctx, *service, *enable, *reason); err != nil {
			return err
		}
		state := "disabled"
		if *enable {
			state = "enabled"
		}
		if *service == "" {
			in.say("Node maintenance is now %s", state)
		} else {
			in.say("Service maintenance is now %s for %q", state, *service)
		}
		return nil
	})
}

// listMaintenance prints nothing if there is none, as Consul does.
func listMaintenance(in *invocation, asJSON bool) error {
	checks, err := in.client.AgentChecks(in.ctx)
	if err != nil {
		return err
	}
	maps.DeleteFunc(checks, func(_ string, c api.AgentCheck) bool { return !c.IsMaintenance() })
	if asJSON {
		return printJSON(in.stdout, checks)
	}
	for _, id := range slices.Sorted(maps.Keys(checks)) {
		if c := checks[id]; c.ServiceID == "" {
			in.say("Node:\n  Name:   %s\n  Reason: %s\n", c.Node, oneLine(c.Notes))
		} else {
			in.say("Service:\n  ID:     %s\n  Reason: %s\n", c.ServiceID, oneLine(c.Notes))
		}
	}
	return nil
}
