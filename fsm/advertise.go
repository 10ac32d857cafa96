package fsm

import "github.com/muster-cluster/muster/structs"

// advertise derives a container's catalog entry. A fleet's container is listed from
// when it is first ready until it may be signalled, ends or is lost authz of; meanwhile
// its checks say whether it is ready still.
func advertise(tx *tx, c *structs.Container, template *structs.Template) {
	app := tx.Application(c.Application)
	if template == nil || app.Kind != structs.Fleet {
		return
	}
	listed := services.get(tx.State, onNode(c.Node, c.ID))
	if !c.WasReady || !c.Serving() || c.SilentSince != 0 && !tx.Worker(c.Node).Listed {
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
	if c.Process.GameStatus != nil {
		service.Meta = c.GameServer().CatalogMeta(template.Meta)
	}
	if public := tx.publicAddress(c.Node); public != "" {
		service.TaggedAddresses = map[string]structs.ServiceAddress{"wan": {Address: public, Port: service.Port}}
	}
	putService(tx, service)
	for _, check := range template.Checks {
		advertiseGate(tx, service, c.Condition(check.Name), check.Kind())
	}
	for _, gate := range template.GameGates() {
		advertiseGate(tx, service, c.Condition(gate), "sdk")
	}
}

func advertiseGate(tx *tx, service *structs.NodeService, gate structs.Condition, kind string) {
	status := structs.Critical
	if gate.True {
		status = structs.Passing
	}
	putCheck(tx, &structs.HealthCheck{
		Node: service.Node, CheckID: "container:" + service.ID + ":" + gate.Name, Name: gate.Name, Type: kind,
		Status: status, Output: gate.Message, Owner: structs.OwnedByContainer,
	}, service)
}
