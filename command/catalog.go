package command

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/api"
)

var _ = declare(sectionCatalog,
	command{name: "catalog datacenters", summary: "Name the cluster's datacenter", setup: catalogDatacenters},
	command{
		name: "catalog nodes", summary: "List the nodes", setup: catalogNodes,
		examples: []string{"muster catalog nodes -service web"},
	},
	command{
		name: "catalog services", summary: "List the services", setup: catalogServices,
		examples: []string{"muster catalog services -tags"},
	},
)

// shortIDLength is the first group of a UUID.
const shortIDLength = 8

func (in *invocation) staleFlag() *api.Query {
	var q api.Query
	in.flags.BoolVar(&q.Stale, "stale", false, "let any server answer, even without a leader")
	return &q
}

func (in *invocation) selectionFlags() *api.Selection {
	var s api.Selection
	in.flags.StringVar(&s.Filter, "filter", "", "an `expression` that each record must match")
	in.flags.Func("node-meta", "a `KEY=VALUE` that the node must have; may be repeated",
		addPair(&s.NodeMeta, func(value string) (string, error) { return value, nil }))
	return &s
}

func catalogDatacenters(in *invocation) action {
	asJSON := in.jsonFlag()
	return in.connect(0, 0, func() error {
		names, err := in.client.Datacenters(in.ctx)
		if err != nil {
			return err
		}
		return in.printLines(names, *asJSON)
	})
}

func catalogNodes(in *invocation) action {
	asJSON, q, selection := in.jsonFlag(), in.staleFlag(), in.selectionFlags()
	detailed := in.flags.Bool("detailed", false, "also show tagged addresses and metadata")
	service := in.flags.String("service", "", "list only the nodes that have the service of this `name`")
	in.flags.StringVar(&selection.Near, "near", "", "sort by distance from this `node`, or from _agent")
	return in.connect(0, 0, func() (err error) {
		var nodes []api.Node
		if *service == "" {
			nodes, _, err = in.client.Nodes(in.ctx, *selection, *q)
		} else {
			nodes, _, err = in.client.NodesOf(in.ctx, *service, *selection, *q)
		}
		switch nodes = slices.CompactFunc(nodes, func(a, b api.Node) bool { return a.Node == b.Node }); {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(in.stdout, append([]api.Node{}, nodes...))
		case len(nodes) == 0:
			in.warn("no node matches")
			return nil
		}
		headings := []string{"Node", "ID", "Address", "DC"}
		if *detailed {
			headings = append(headings, "TaggedAddresses", "Meta")
		}
		t := newTable(in.stdout, headings...)
		defer t.end()
		for _, n := range nodes {
			if *detailed {
				t.row(n.Node, n.ID, n.Address, n.Datacenter, joinPairs(n.TaggedAddresses), joinPairs(n.Meta))
			} else {
				t.row(n.Node, n.ID[:min(len(n.ID), shortIDLength)], n.Address, n.Datacenter)
			}
		}
		return nil
	})
}

func catalogServices(in *invocation) action {
	asJSON, q, selection := in.jsonFlag(), in.staleFlag(), in.selectionFlags()
	withTags := in.flags.Bool("tags", false, "also show each service's tags")
	node := in.flags.String("node", "", "list only the services on this `node`")
	return in.connect(0, 0, func() error {
		if err := in.refuseUnused("with -node", "node-meta"); err != nil && *node != "" {
			return err
		}
		tags, err := in.serviceTags(*node, *selection, *q)
		names := slices.Sorted(maps.Keys(tags))
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(in.stdout, tags)
		case len(tags) == 0:
			in.warn("no service matches")
		case !*withTags:
			return in.printLines(names, false)
		}
		t := newTable(in.stdout)
		defer t.end()
		for _, name := range names {
			t.row(name, strings.Join(tags[name], ","))
		}
		return nil
	})
}

// serviceTags covers one node, or all for "".
func (in *invocation) serviceTags(node string, selection api.Selection, q api.Query) (map[string][]string, error) {
	if node == "" {
		tags, _, err := in.client.Services(in.ctx, selection, q)
		return tags, err
	}
	instances, _, err := in.client.ServicesOn(in.ctx, node, selection, q)
	if err == nil && instances == nil {
		err = fmt.Errorf("there is no node %q; `muster catalog nodes` lists them", node)
	}
	tags := map[string][]string{}
	for _, i := range instances {
		merged := slices.Concat(tags[i.Service], i.Tags)
		slices.Sort(merged)
		tags[i.Service] = append([]string{}, slices.Compact(merged)...)
	}
	return tags, err
}
