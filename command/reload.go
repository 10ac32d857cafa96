package command

import "strings"

var _ = declare(sectionCluster,
	command{name: "reload", summary: "Have the agent read its files again", setup: reload},
)

func reload(in *invocation) action {
	return in.connect(0, 0, func() error {
		needRestart, err := in.client.ReloadSettings(in.ctx)
		if err != nil {
			return err
		}
		if in.say("The agent has reloaded."); len(needRestart) > 0 {
			in.warn("these settings have changed, and take effect only when the agent restarts: %s", strings.Join(needRestart, ", "))
		}
		return nil
	})
}
