package fsm

import "github.com/muster-cluster/muster/structs"

// advertise derives a container's catalog entry. A fleet's container is listed from
// when it is first ready until it may be signalled, ends or goes silent; meanwhile
// its checks say whether it is ready still.
func advertise(tx *tx, c *structs.Container, template *structs.Template) {
	app := tx.Application(c.Application)
	if template == nil || app.Kind != structs.Fleet {
		return
	}
	listed := services.get(tx.State, onNode(c.Node, c.ID))
	if !c.WasReady || c.Phase() != structs.PhaseRunning {
		removeService(tx, listed)
		return
	}
	if listed != nil && listed.Owner != structs.OwnedByContainer {
		removeService(tx, listed) // a caller took the ID first, and nobody could update its checks
	}
	if tx.Node(c.Node) == nil {
		putMember(tx, *tx.Member(c.Node)) // a caller deregistered it, and the leader has yet to notice
	}
	service := &structs.NodeService{
		Node: c.Node, ID: c.ID, Service: c.Application, Tags: template.Tags, Meta: template.Meta,
		Address: c.Address, Port: c.Port(template.ServicePort),
		Weights: structs.DefaultWeights, Owner: structs.OwnedByContainer,
	}
	putService(tx, service)
	for _, check := range template.Checks {
		condition, status := c.Condition(check.Name), structs.Critical
		if condition.True {
			status = structs.Passing
		}
		putCheck(tx, &structs.HealthCheck{
			Node: c.Node, CheckID: "container:" + c.ID + ":" + check.Name, Name: check.Name, Type: check.Kind(),
			Status: status, Output: condition.Message, Owner: structs.OwnedByContainer,
		}, service)
	}
}
