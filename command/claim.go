package command

import (
	"strings"
	"time"

	"github.com/muster-cluster/muster/api"
)

var _ = declare(sectionWork,
	command{
		name: "claim", arguments: "FLEET", summary: "Take a ready container of a fleet, which then is not stopped until it is released", setup: claim,
		examples: []string{"muster claim arena -key match-17 -wait 10s", "muster claim arena -key match-18 -ttl 1h -spill us,asia"},
	},
	command{
		name: "release", arguments: "CLAIM_ID", summary: "End a claim, and have its container replaced", setup: release,
		examples: []string{`muster release "$claim_id"`},
	},
)

func claim(in *invocation) action {
	var (
		request  api.ClaimRequest
		selector api.Selector
	)
	asItIs := func(value string) (string, error) { return value, nil }
	in.flags.StringVar(&request.Key, "key", "", "a `name` for the claim: while it stands, the same name gets the same container")
	in.flags.DurationVar((*time.Duration)(&request.Wait), "wait", 0, "how long to wait for a container to come free")
	in.flags.DurationVar((*time.Duration)(&request.TTL), "ttl", 0, "end the claim after this long (default the fleet's claim_ttl, or never)")
	in.flags.Func("spill", "the `PEER,…` to ask, in order, if no container is free here; needs -key and a TTL", func(list string) error {
		request.Spill = append(request.Spill, strings.Fields(strings.ReplaceAll(list, ",", " "))...)
		return nil
	})
	in.flags.BoolVar(&request.Distributed, "distributed", false, "take the least busy node, in place of the busiest")
	in.flags.Func("select", "a label, as `KEY=VALUE`, that the container must have; may be repeated", addPair(&selector.Labels, asItIs))
	in.flags.Func("label", "a label, as `KEY=VALUE`, to give it; may be repeated", addPair(&request.Patch.Labels, asItIs))
	in.flags.Func("annotation", "an annotation, as `KEY=VALUE`, to give it; may be repeated", addPair(&request.Patch.Annotations, asItIs))
	in.alwaysJSON()
	return in.connect(1, 1, func() error {
		request.Selectors = []api.Selector{selector}
		claimed, err := in.client.Claim(in.ctx, in.args[0], request)
		if err != nil {
			return err
		}
		return printJSON(in.stdout, claimed)
	})
}

func release(in *invocation) action {
	return in.connect(1, 1, func() error {
		stood, err := in.client.Release(in.ctx, in.args[0])
		switch {
		case err != nil:
			return err
		case stood:
			in.say("claim %s: released", in.args[0])
		default:
			in.say("claim %s: it has ended already, or never was", oneLine(in.args[0]))
		}
		return nil
	})
}
