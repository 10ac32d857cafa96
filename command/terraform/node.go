package terraform

import (
	"cmp"
	"context"
	"errors"

	"github.com/zclconf/go-cty/cty"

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
