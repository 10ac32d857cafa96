package command

var _ = declare(sectionCluster,
	command{
		name: "remove", arguments: "NODE", summary: "Put a node out of a keyed cluster, and keep it out", setup: removeNode,
		examples: []string{"muster remove node-3 -free-name"},
	},
)

func removeNode(in *invocation) action {
	freeName := in.flags.Bool("free-name", false, "let a new machine take the node's name")
	return in.connect(1, 1, func() error {
		if err := in.client.RemoveNode(in.ctx, in.args[0], *freeName); err != nil {
			return err
		}
		in.say("Node %s is out of the cluster for good. If others may have its key file, rotate the keys too.", in.args[0])
		return nil
	})
}
