package terraform

import (
	"cmp"
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/zclconf/go-cty/cty"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/workload"
)

// source is a type of data source.
type source struct {
	name, about string
	fields      fields
	// read returns the outputs.
	read func(_ context.Context, _ *api.Client, config object) (object, error)
}

// queried offers a source to the framework.
type queried struct {
	*source
	provider *provider
}

var _ datasource.DataSourceWithValidateConfig = queried{}

func (q queried) Metadata(_ context.Context, _ datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = typePrefix + q.name
}

func (q queried) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = schema.Schema{Description: q.about, Attributes: attributes[schema.Attribute](q.fields)}
}

func (q queried) ValidateConfig(_ context.Context, req datasource.ValidateConfigRequest, resp *datasource.ValidateConfigResponse) {
	report(&resp.Diagnostics, "Invalid "+typePrefix+q.name, checkName(q.fields.decode(req.Config.Raw), "name", "name"))
}

func (q queried) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	report(&resp.Diagnostics, "Cannot read "+typePrefix+q.name, q.provider.call(func(client *api.Client) error {
		config := q.fields.decode(req.Config.Raw)
		outputs, err := q.read(ctx, client, config)
		resp.State.Raw = q.fields.encode(config.with(outputs))
		return err
	}))
}

func sources() []*source {
	return []*source{nodesSource(), serviceSource(), keysSource(), queueSource(), containersSource()}
}

func listField(name string, item fields) field {
	return field{name: name, of: cty.List(item.valueType()), role: output}
}

func nodesSource() *source {
	item := fields{{name: "name", of: cty.String}, {name: "address", of: cty.String}, {name: "tagged_addresses", of: textMap}, {name: "meta", of: textMap}}
	return &source{
		name: "nodes", about: "The nodes in the catalog.",
		fields: fields{{name: "meta", of: textMap, about: "Only nodes that have all of this metadata"}, listField("nodes", item)},
		read: func(ctx context.Context, client *api.Client, config object) (object, error) {
			nodes, _, err := client.Strict().Nodes(ctx, api.Selection{NodeMeta: config.pairs("meta")}, api.Query{})
			return object{"nodes": records(item, nodes, func(n api.Node) object {
				return object{"name": cty.StringVal(n.Node), "address": cty.StringVal(n.Address), "tagged_addresses": pairs(n.TaggedAddresses), "meta": pairs(n.Meta)}
			})}, err
		},
	}
}

func serviceSource() *source {
	item := fields{
		{name: "id", of: cty.String}, {name: "node", of: cty.String}, {name: "address", of: cty.String},
		{name: "port", of: cty.Number}, {name: "tags", of: textList}, {name: "meta", of: textMap},
	}
	return &source{
		name: "service", about: "The healthy instances of a service. An instance without an address has its node's.",
		fields: fields{
			{name: "name", of: cty.String, required: true},
			{name: "tags", of: textList, about: "Only instances that have all of these"},
			listField("instances", item),
		},
		read: func(ctx context.Context, client *api.Client, config object) (object, error) {
			instances, _, err := client.Strict().Instances(ctx, config.text("name"), api.Selection{Tags: config.texts("tags"), Passing: true}, api.Query{})
			return object{"instances": records(item, instances, func(i api.Instance) object {
				return object{
					"id": cty.StringVal(i.Service.ID), "node": cty.StringVal(i.Node.Node), "address": cty.StringVal(cmp.Or(i.Service.Address, i.Node.Address)),
					"port": whole(i.Service.Port), "tags": texts(i.Service.Tags), "meta": pairs(i.Service.Meta),
				}
			})}, err
		},
	}
}

func keysSource() *source {
	return &source{
		name: "keys", about: "The keys that have a prefix.",
		fields: fields{
			{name: "prefix", of: cty.String, required: true},
			{name: "values", of: textMap, role: output, sensitive: true, about: "The text of each key, by the rest of its name"},
		},
		read: func(ctx context.Context, client *api.Client, config object) (object, error) {
			found, err := readTree(ctx, client, config.text("prefix"))
			return object{"values": pairs(cmp.Or(found, &stored{}).values.pairs("values"))}, err
		},
	}
}

func queueSource() *source {
	q := queues{workload.QueueOutline()}
	settings := settingFields(q.outline)
	for i := range settings {
		settings[i].role = output
	}
	return &source{
		name: "queue", about: "A queue's settings, and the work in it and below it. A setting that is zero is null.",
		fields: slices.Concat(fields{{name: "name", of: cty.String, required: true}}, settings, fields{
			{name: "state", of: cty.String, role: output, about: "`running`, `draining` or `stopped`"},
			{name: "used_cpu", of: cty.Number, role: output, about: "In cores"},
			{name: "used_memory", of: cty.Number, role: output, about: "In bytes"},
			{name: "applications", of: cty.Number, role: output, about: "How many are unfinished"},
			{name: "waiting", of: cty.Number, role: output, about: "How many containers they lack"},
		}),
		read: func(ctx context.Context, client *api.Client, config object) (object, error) {
			queue, err := findQueue(ctx, client, config.text("name"))
			if queue == nil {
				return nil, cmp.Or(err, at("name", view.NoSuchQueue(structs.NotFound, config.text("name"), nil)))
			}
			spec, err := recode[structs.QueueSpec](queue.QueueSpec)
			return q.settings(spec).with(object{
				"state": cty.StringVal(queue.State), "applications": whole(queue.Applications), "waiting": whole(queue.Waiting),
				"used_cpu":    cty.MustParseNumberVal(structs.MilliCPU(queue.Used.MilliCPU).String()),
				"used_memory": cty.NumberIntVal(queue.Used.MemoryBytes),
			}), err
		},
	}
}

func containersSource() *source {
	item := fields{
		{name: "id", of: cty.String}, {name: "node", of: cty.String}, {name: "address", of: cty.String}, {name: "ports", of: cty.Map(cty.Number)},
		{name: "phase", of: cty.String}, {name: "revision", of: cty.Number}, {name: "ready", of: cty.Bool}, {name: "claimed", of: cty.Bool}, {name: "held", of: cty.Bool},
	}
	return &source{
		name: "containers", about: "The containers of a fleet or a job that have not ended, oldest first.",
		fields: fields{{name: "name", of: cty.String, required: true, about: "The fleet or the job"}, listField("containers", item)},
		read: func(ctx context.Context, client *api.Client, config object) (object, error) {
			if _, _, err := client.Application(ctx, config.text("name"), api.Query{}); err != nil {
				return nil, at("name", err)
			}
			containers, _, err := client.Strict().Containers(ctx, config.text("name"), api.Query{})
			live := slices.DeleteFunc(containers, func(c api.Container) bool { return c.Ended() })
			return object{"containers": records(item, live, func(c api.Container) object {
				return object{
					"id": cty.StringVal(c.ID), "node": cty.StringVal(c.Node), "address": cty.StringVal(c.Address), "ports": mapOf(cty.Number, c.Ports, whole),
					"phase": cty.StringVal(string(c.Phase)), "revision": whole(c.Revision),
					"ready": cty.BoolVal(c.Ready), "claimed": cty.BoolVal(c.Claimed), "held": cty.BoolVal(c.Held),
				}
			})}, err
		},
	}
}
