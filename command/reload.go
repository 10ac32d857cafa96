package command

var _ = declare(sectionCluster,
	command{name: "reload", summary: "Have the agent read its files again", setup: reload},
)

func reload(in *invocation) action {
	return in.connect(0, 0, func() error {
		if err := in.client.Reload(in.ctx); err != nil {
			return err
		}
		in.say("The agent has reloaded.")
		return nil
	})
}
