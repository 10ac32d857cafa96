package command

import "strconv"

var _ = declare(sectionWork,
	command{
		name: "scale", arguments: "FLEET COUNT", summary: "Set the size of a fleet", setup: scale,
		examples: []string{"muster scale web 5"},
	},
)

func scale(in *invocation) action {
	return in.connect(2, 2, func() error {
		count, err := strconv.Atoi(in.args[1])
		if err != nil {
			return in.misused("%q is not a number of containers", in.args[1])
		}
		if err := in.client.Scale(in.ctx, in.args[0], count); err != nil {
			return err
		}
		in.say("fleet %s: scaling to %d", in.args[0], count)
		return nil
	})
}
