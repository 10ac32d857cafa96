package terraform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
)

func intentionKind() *kind {
	return &kind{
		name: "intention", about: "An [intention](mesh.md#intentions). Those that a port's `allow` declares belong to their fleet.",
		identify: identifyIntention, normalize: normalizeIntention, read: readIntention, write: writeIntention,
		remove: func(ctx context.Context, client *api.Client, state object) error {
			return ignoreMissing(client.DeleteIntention(ctx, state.text("source"), state.text("destination")))
		},
		fields: fields{
			{name: "source", of: cty.String, required: true, fixed: true},
			{name: "destination", of: cty.String, required: true, fixed: true},
			{name: "action", of: cty.String, required: true},
			{name: "description", of: cty.String},
			idField("SOURCE/DESTINATION"),
		},
	}
}

func identifyIntention(id string) (object, error) {
	at := strings.LastIndex(id, "/") // a peer's service has one too
	if at < 0 {
		return nil, fmt.Errorf("%q is not SOURCE/DESTINATION", id)
	}
	return object{"source": cty.StringVal(id[:at]), "destination": cty.StringVal(id[at+1:])}, nil
}

func normalizeIntention(o object) (_ object, err error) {
	normal := object{"source": o["source"], "destination": o["destination"], "action": o["action"], "description": o["description"]}
	if !normal.known() {
		return normal, nil
	}
	i := structs.Intention{Source: o.text("source"), Destination: o.text("destination"), Action: structs.IntentionAction(o.text("action")), Description: o.text("description")}
	return normal.with(object{"source": cty.StringVal(structs.Fold(i.Source)), "destination": cty.StringVal(structs.Fold(i.Destination))}).withoutEmpty(), i.Normalize()
}

func readIntention(ctx context.Context, client *api.Client, state object) (*stored, error) {
	i, err := client.Intention(ctx, state.text("source"), state.text("destination"))
	if err != nil {
		return nil, ignoreMissing(err)
	}
	return storedAt(i.ModifyIndex, object{
		"id": cty.StringVal(i.Source() + "/" + i.DestinationName), "source": cty.StringVal(i.Source()), "destination": cty.StringVal(i.DestinationName),
		"action": cty.StringVal(string(i.Action)), "description": cty.StringVal(i.Description),
	}.withoutEmpty()), nil
}

func writeIntention(ctx context.Context, client *api.Client, plan object, at revision) (*stored, error) {
	i := api.Intention{SourceName: plan.text("source"), DestinationName: plan.text("destination"), Action: api.IntentionAction(plan.text("action")), Description: plan.text("description")}
	err := client.PutIntention(ctx, i, new(at[""]))
	now, unread := readIntention(ctx, client, plan)
	if api.CodeOf(err) == api.Conflict && unread == nil {
		err = cmp.Or(checkRevision("intention "+i.SourceName+" => "+i.DestinationName, at[""], cmp.Or(now, &stored{}).revision[""]), err)
	} else if err == nil && unread == nil && now == nil {
		err = errors.New("somebody has deleted the intention meanwhile")
	}
	if err = cmp.Or(err, unread); err != nil {
		return nil, err
	}
	return now, nil
}
