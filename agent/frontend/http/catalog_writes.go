package httpapi

import (
	"cmp"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

type registrationBody struct {
	ID              string
	Node            string
	Address         string
	Datacenter      string
	TaggedAddresses map[string]string
	NodeMeta        map[string]string
	Locality        structs.Locality
	SkipNodeUpdate  bool
	Service         *serviceBody
	Check           *checkBody
	Checks          []checkBody
	// Token is taken by Consul, where the request's own wins. It means nothing.
	Token string
	structs.Tenancy
}

type serviceBody struct {
	structs.NodeService
	structs.Tenancy
	// Datacenter and ContentHash come back from clients that have read the service, and mean nothing.
	Datacenter, ContentHash string
}

type checkBody struct {
	structs.HealthCheck
	structs.Tenancy
	// Definition shadows the check's own, to take what Consul's clients add.
	Definition struct {
		structs.CheckDefinition
		IntervalDuration, TimeoutDuration, DeregisterCriticalServiceAfterDuration structs.Duration
	}
}

func (b *checkBody) check() *structs.HealthCheck {
	sent, d := b.Definition, b.Definition.CheckDefinition
	d.Interval, d.Timeout = cmp.Or(d.Interval, sent.IntervalDuration), cmp.Or(d.Timeout, sent.TimeoutDuration)
	d.DeregisterCriticalServiceAfter = cmp.Or(d.DeregisterCriticalServiceAfter, sent.DeregisterCriticalServiceAfterDuration)
	check := b.HealthCheck
	check.Definition = &d
	return &check
}

func catalogRegister(c *call) error {
	body := decode[registrationBody](c)
	registration := &wire.Registration{SkipNodeUpdate: body.SkipNodeUpdate, Node: structs.Node{
		ID: body.ID, Node: body.Node, Address: body.Address, Datacenter: c.Agent.Datacenter,
		TaggedAddresses: body.TaggedAddresses, Meta: body.NodeMeta, Locality: body.Locality,
	}}
	c.err = cmp.Or(c.err, c.checkPlace(body.Datacenter, body.Tenancy))
	if service := body.Service; service != nil {
		registration.Service, c.err = &service.NodeService, cmp.Or(c.err, service.Validate())
	}
	if body.Check != nil {
		body.Checks = append(body.Checks, *body.Check)
	}
	for _, check := range body.Checks {
		registration.Checks, c.err = append(registration.Checks, check.check()), cmp.Or(c.err, check.Validate())
	}
	return write(c, rpc.Register, registration)
}

type deregistrationBody struct {
	wire.Deregistration
	Datacenter string
	// Address is sent by Consul's clients, and means nothing.
	Address string
	structs.Tenancy
}

func catalogDeregister(c *call) error {
	body := decode[deregistrationBody](c)
	c.err = cmp.Or(c.err, c.checkPlace(body.Datacenter, body.Tenancy))
	return write(c, rpc.Deregister, &body.Deregistration)
}
