package terraform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/gocty"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
)

func nodeKind() *kind {
	return &kind{
		name: "node", about: "A machine in the catalog that runs no agent. Destroying it removes the services on it too.",
		stamped: "meta", identify: identifyBy("name"), normalize: normalizeNode, read: readNode, write: writeNode,
		remove: func(ctx context.Context, client *api.Client, state object) error {
			return client.DeleteNodeEntry(ctx, state.text("name"))
		},
		fields: fields{
			{name: "name", of: cty.String, required: true, fixed: true},
			{name: "address", of: cty.String, required: true, about: "An IP address or a host name"},
			{name: "tagged_addresses", of: textMap, about: "Other addresses, such as `wan`"},
			{name: "meta", of: textMap},
			idField("The name"),
		},
	}
}

// nodeOf sets on an entry what a resource manages, and leaves the rest.
func nodeOf(o object, n api.NodeEntry) api.NodeEntry {
	n.Node.Node, n.Address, n.TaggedAddresses, n.Meta = o.text("name"), o.text("address"), o.pairs("tagged_addresses"), o.pairs("meta")
	return n
}

func storedNode(n *api.NodeEntry) *stored {
	name := cty.StringVal(n.Node.Node)
	return storedAt(n.ModifyIndex, object{
		"id": name, "name": name, "address": cty.StringVal(n.Address), "tagged_addresses": pairs(n.TaggedAddresses), "meta": pairs(n.Meta),
	}.withoutEmpty())
}

// checkName has nothing against a name that is null, or not known yet.
func checkName(o object, attribute, what string) error {
	if !isGiven(o[attribute]) {
		return nil
	}
	return at(attribute, structs.ValidateName(what, o.text(attribute)))
}

func normalizeNode(o object) (object, error) {
	n := nodeOf(o, api.NodeEntry{})
	return storedNode(&n).values, errors.Join(
		checkName(o, "name", "node"), checkName(o, "address", "address"), at("meta", structs.ValidateMeta("node meta", n.Meta)),
	)
}

func readNode(ctx context.Context, client *api.Client, state object) (*stored, error) {
	n, err := client.NodeEntry(ctx, state.text("name"))
	if err != nil {
		return nil, ignoreMissing(err)
	}
	return storedNode(n), nil
}

func writeNode(ctx context.Context, client *api.Client, plan object, at revision) (*stored, error) {
	n, err := client.NodeEntry(ctx, plan.text("name"))
	n = cmp.Or(n, &api.NodeEntry{})
	if err := cmp.Or(ignoreMissing(err), checkRevision("node "+plan.text("name"), at[""], n.ModifyIndex)); err != nil {
		return nil, err
	}
	if n, err = client.PutNodeEntry(ctx, nodeOf(plan, *n)); err != nil {
		return nil, err
	}
	return storedNode(n), nil
}

func serviceKind() *kind {
	return &kind{
		name: "service", about: "An instance of a service in the catalog, which no agent keeps or checks.",
		stamped: "meta", identify: identifyService, normalize: normalizeService, read: readService, write: writeService,
		remove: func(ctx context.Context, client *api.Client, state object) error {
			return client.DeleteServiceEntry(ctx, state.text("node"), serviceID(state))
		},
		fields: fields{
			{name: "name", of: cty.String, required: true, fixed: true},
			{name: "node", of: cty.String, required: true, fixed: true, about: "A node in the catalog"},
			{name: "service_id", of: cty.String, fixed: true, about: "Tells the instances on one node apart. By default the name"},
			{name: "address", of: cty.String, about: "By default the node's"},
			{name: "port", of: cty.Number},
			{name: "tags", of: textList},
			{name: "meta", of: textMap},
			idField("`NODE/SERVICE_ID`"),
		},
	}
}

func identifyService(id string) (object, error) {
	node, service, _ := strings.Cut(id, "/")
	if node == "" || service == "" {
		return nil, fmt.Errorf("%q is not a node and a service's ID, such as db1/postgres", id)
	}
	return object{"node": cty.StringVal(node), "service_id": cty.StringVal(service)}, nil
}

func serviceID(o object) string { return cmp.Or(o.text("service_id"), o.text("name")) }

// serviceOf sets on an entry what a resource manages, and leaves the rest.
func serviceOf(o object, s api.ServiceEntry) (_ api.ServiceEntry, err error) {
	s.ID, s.Service, s.Address, s.Tags, s.Meta = serviceID(o), o.text("name"), o.text("address"), o.texts("tags"), o.pairs("meta")
	if s.Port = 0; isGiven(o["port"]) {
		err = at("port", gocty.FromCtyValue(o["port"], &s.Port))
	}
	return s, err
}

func storedService(node string, s *api.ServiceEntry) *stored {
	return storedAt(s.ModifyIndex, object{
		"id": cty.StringVal(node + "/" + s.ID), "name": cty.StringVal(s.Service), "node": cty.StringVal(node), "service_id": cty.StringVal(s.ID),
		"address": cty.StringVal(s.Address), "port": whole(s.Port), "tags": texts(s.Tags), "meta": pairs(s.Meta),
	}.withoutEmpty())
}

func normalizeService(o object) (object, error) {
	s, err := serviceOf(o, api.ServiceEntry{})
	// Each is judged alone, so that a refusal has its attribute.
	check := func(attribute string, alone structs.NodeService) error {
		alone.Service = cmp.Or(s.Service, "unnamed")
		return at(attribute, alone.Normalize())
	}
	return storedService(o.text("node"), &s).values, cmp.Or(err, checkName(o, "name", "service name"), errors.Join(
		checkName(o, "node", "node"), checkName(o, "service_id", "service ID"),
		check("address", structs.NodeService{Address: s.Address}), check("port", structs.NodeService{Port: s.Port}), check("meta", structs.NodeService{Meta: s.Meta}),
	))
}

func readService(ctx context.Context, client *api.Client, state object) (*stored, error) {
	s, err := client.ServiceEntry(ctx, state.text("node"), serviceID(state))
	if err != nil {
		return nil, ignoreMissing(err)
	}
	return storedService(state.text("node"), s), nil
}

func writeService(ctx context.Context, client *api.Client, plan object, at revision) (*stored, error) {
	node, id := plan.text("node"), serviceID(plan)
	s, err := client.ServiceEntry(ctx, node, id)
	s = cmp.Or(s, &api.ServiceEntry{})
	wanted, invalid := serviceOf(plan, *s)
	if err := cmp.Or(invalid, ignoreMissing(err), checkRevision("service "+node+"/"+id, at[""], s.ModifyIndex)); err != nil {
		return nil, err
	}
	if s, err = client.PutServiceEntry(ctx, node, wanted); err != nil {
		return nil, err
	}
	return storedService(node, s), nil
}
