package command

import (
	"errors"
	"net"
	"strconv"

	"github.com/muster-cluster/muster/structs"
)

var _ = declare(sectionCluster,
	command{name: "members", summary: "List the agents", setup: members},
	command{
		name: "join", arguments: "ADDRESS...", summary: "Have the agent join others", setup: join,
		examples: []string{"muster join 10.0.0.1"},
	},
	command{name: "leave", summary: "Have the agent end its containers, leave the cluster and stop", setup: leave},
	command{
		name: "force-leave", arguments: "NODE", summary: "Remove a failed agent for good", setup: forceLeave,
		examples: []string{"muster force-leave node-3"},
	},
)

func members(in *invocation) action {
	asJSON := in.jsonFlag()
	return in.connect(0, 0, func() error {
		list, err := in.client.Members(in.ctx)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(in.stdout, list)
		}
		t := newTable(in.stdout, "Node", "Address", "Status", "Type", "Build", "DC")
		defer t.end()
		for _, m := range list {
			kind := "client"
			if m.IsServer() {
				kind = "server"
			}
			t.row(m.Name, net.JoinHostPort(m.Addr, strconv.Itoa(m.Port)), m.Status.String(), kind, m.Tags["build"], m.Tags["dc"])
		}
		return nil
	})
}

func join(in *invocation) action {
	return in.connect(1, many, func() error {
		var failures []error
		for _, address := range in.args {
			if err := in.client.Join(in.ctx, address); err != nil {
				failures = append(failures, err)
			}
		}
		if len(failures) == len(in.args) {
			return errors.Join(failures...)
		}
		for _, err := range failures {
			in.warn("%v", err)
		}
		in.say("Joined %s.", structs.Plural(len(in.args)-len(failures), "agent"))
		return nil
	})
}

func leave(in *invocation) action {
	return in.connect(0, 0, func() error {
		if err := in.client.Leave(in.ctx); err != nil {
			return err
		}
		in.say("The agent has left the cluster.")
		return nil
	})
}

func forceLeave(in *invocation) action {
	return in.connect(1, 1, func() error {
		if err := in.client.ForceLeave(in.ctx, in.args[0]); err != nil {
			return err
		}
		in.say("Node %s is out of the cluster.", in.args[0])
		return nil
	})
}
