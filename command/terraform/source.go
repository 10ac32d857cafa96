package terraform

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"

	"github.com/muster-cluster/muster/api"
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
