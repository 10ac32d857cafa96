package terraform

import (
	"context"
	"encoding/json"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
)

// managed offers a kind to the framework.
type managed struct {
	*kind
	provider *provider
}

var _ interface {
	resource.ResourceWithValidateConfig
	resource.ResourceWithModifyPlan
	resource.ResourceWithImportState
} = managed{}

// notes are what Terraform keeps of a resource for the provider alone.
type notes struct {
	// Revision is the one that was last read or written, and so the one that a plan was made for.
	Revision revision
	// Imported lasts until the state names the secrets that came with the import.
	Imported bool `json:",omitempty"`
	// Failed is set while the state has settings that were written, but did not come to be ready or succeed.
	Failed bool `json:",omitempty"`
}

const notesKey = "muster"

type notebook interface {
	GetKey(context.Context, string) ([]byte, diag.Diagnostics)
	SetKey(context.Context, string, []byte) diag.Diagnostics
}

func readNotes(ctx context.Context, from notebook) (n notes) {
	text, _ := from.GetKey(ctx, notesKey)
	_ = json.Unmarshal(text, &n) // without notes a write is refused, until a refresh has made them
	return n
}

func (n notes) save(ctx context.Context, to notebook, diags *diag.Diagnostics) {
	diags.Append(to.SetKey(ctx, notesKey, must(json.Marshal(n)))...)
}

func (m managed) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = typePrefix + m.name
}

func (m managed) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{Description: m.about, Attributes: attributes[schema.Attribute](m.fields), Blocks: m.fields.blocks()}
}

func (m managed) ValidateConfig(_ context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	report(&resp.Diagnostics, "Invalid "+typePrefix+m.name, m.validate(m.fields.complete(m.fields.decode(req.Config.Raw))))
}

func (m managed) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	prior, n := m.fields.decode(req.State.Raw), readNotes(ctx, req.Private)
	if prior != nil && n.Imported {
		prior = m.fields.markImported(prior)
	}
	plan := m.plan(m.fields.decode(req.Config.Raw), prior, n.Failed)
	resp.Plan.Raw = m.fields.encode(plan)
	report(&resp.Diagnostics, "Invalid "+typePrefix+m.name, m.fields.checkSecrets(plan))
	if prior != nil {
		resp.RequiresReplace = structs.Each(m.replacing(plan, prior), path.Root)
	}
}

func (m managed) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	report(&resp.Diagnostics, "Cannot create "+typePrefix+m.name, m.provider.call(func(client *api.Client) error {
		state, written, err := m.apply(ctx, client, m.fields.decode(req.Plan.Raw), metaFields().decode(req.ProviderMeta.Raw), nil)
		if state != nil {
			resp.State.Raw = m.fields.encode(state)
			notes{Revision: written, Failed: err != nil && m.await != nil}.save(ctx, resp.Private, &resp.Diagnostics)
		}
		return err
	}))
}

func (m managed) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	plan, prior, n := m.fields.decode(req.Plan.Raw), m.fields.decode(req.State.Raw), readNotes(ctx, req.Private)
	if n.Imported = false; !n.Failed && !m.writes(plan, prior) {
		resp.State.Raw = req.Plan.Raw
		n.save(ctx, resp.Private, &resp.Diagnostics)
		return
	}
	report(&resp.Diagnostics, "Cannot update "+typePrefix+m.name, m.provider.call(func(client *api.Client) (err error) {
		if m.revive != nil {
			if n.Revision, err = m.revive(ctx, client, plan, prior, n.Revision, n.Failed && m.meanAlike(plan, prior)); err != nil {
				return err
			}
		}
		state, written, err := m.apply(ctx, client, plan, metaFields().decode(req.ProviderMeta.Raw), n.Revision)
		if state != nil {
			resp.State.Raw, n.Revision, n.Failed = m.fields.encode(state), written, err != nil && m.await != nil
			n.save(ctx, resp.Private, &resp.Diagnostics)
		}
		return err
	}))
}

func (m managed) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	report(&resp.Diagnostics, "Cannot read "+typePrefix+m.name, m.provider.call(func(client *api.Client) error {
		state, found, err := m.refresh(ctx, client, m.fields.decode(req.State.Raw))
		if err != nil {
			return err
		}
		n := readNotes(ctx, req.Private)
		if n.Imported && state != nil {
			state = m.fields.markImported(state)
		}
		resp.State.Raw = m.fields.encode(state)
		notes{Revision: found, Failed: n.Failed}.save(ctx, resp.Private, &resp.Diagnostics)
		return nil
	}))
}

func (m managed) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	report(&resp.Diagnostics, "Cannot destroy "+typePrefix+m.name, m.provider.call(func(client *api.Client) error {
		return ignoreMissing(m.remove(ctx, client, m.fields.decode(req.State.Raw)))
	}))
}

func (m managed) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	if state, err := m.identify(req.ID); !report(&resp.Diagnostics, "Cannot import "+typePrefix+m.name, err) {
		resp.State.Raw = m.fields.encode(state)
		notes{Imported: true}.save(ctx, resp.Private, &resp.Diagnostics)
	}
}
