package command

import "github.com/muster-cluster/muster/api"

var _ = declare(sectionWork,
	command{
		name: "why", arguments: "NAME", summary: "Say what a fleet or job is waiting for, or how it failed", setup: why,
		examples: []string{"muster why web"},
	},
)

func why(in *invocation) action {
	asJSON := in.jsonFlag()
	return in.connect(1, 1, func() error {
		explanation, err := in.client.Why(in.ctx, in.args[0])
		switch {
		case api.CodeOf(err) == api.NotFound:
			return in.noSuchApplication(in.args[0])
		case err != nil:
			return err
		case *asJSON:
			return printJSON(in.stdout, explanation)
		}
		in.say("%s", explanation)
		return nil
	})
}
