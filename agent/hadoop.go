package agent

import (
	"context"

	"github.com/muster-cluster/muster/agent/frontend/hadoop"
	"github.com/muster-cluster/muster/structs"
)

func (a *agent) startHadoop(front *stage) {
	if listener := a.listeners.hadoopManager; listener != nil {
		manager := hadoop.NewManager(hadoop.ManagerConfig{Client: a.client, Keyed: a.cfg.Keyed(), Leads: a.server.Leads, Logger: a.log})
		front.start(func(ctx context.Context) error { return manager.Serve(ctx, listener) })
	}
	if listener := a.listeners.hadoopNode; listener != nil {
		node := hadoop.NewNode(hadoop.NodeConfig{Name: a.cfg.NodeName, Client: a.client, Logger: a.log})
		front.start(func(ctx context.Context) error { return node.Serve(ctx, listener) })
	}
}

// adaptHadoop returns what completes the templates of Hadoop's containers, or nil on a node that takes none.
func (a *agent) adaptHadoop() func(*structs.Template, string) (*structs.Template, error) {
	if !a.cfg.Hadoop {
		return nil
	}
	java, err := hadoop.FindJava()
	if err != nil {
		a.log.Warn("Hadoop's containers get no JAVA_HOME; set it for the agent, or put java on its PATH", "error", err)
	}
	return hadoop.Host{Address: a.cfg.Advertise.String(), Account: a.cfg.HadoopUser, Java: java}.Adapt
}
