package terraform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/zclconf/go-cty/cty"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func secretKind() *kind {
	return &kind{
		name: "secret", about: "A [secret](secrets.md). Its value is in Terraform's state, as all values are.",
		identify: identifyBy("name"), normalize: normalizeSecret, read: readSecret, write: writeSecret,
		remove: func(ctx context.Context, client *api.Client, state object) error {
			return ignoreMissing(client.DeleteSecret(ctx, state.text("name"), false))
		},
		fields: fields{
			{name: "name", of: cty.String, required: true, fixed: true},
			{name: "value", of: cty.String, required: true, sensitive: true},
			idField("The name"),
		},
	}
}

func normalizeSecret(o object) (_ object, err error) {
	if o["name"].IsKnown() {
		err = at("name", structs.ValidateSecretName(o.text("name")))
	}
	if isGiven(o["value"]) {
		err = errors.Join(err, at("value", (&wire.SecretPut{Name: "any", Value: []byte(o.text("value"))}).Normalize()))
	}
	return object{"name": o["name"], "value": o["value"]}, err
}

// storedSecret has the version, which is a number in hex, in place of an index.
func storedSecret(s api.SecretStatus, value string) *stored {
	version, _ := strconv.ParseUint(s.Version, 16, 64)
	return storedAt(version, object{"id": cty.StringVal(s.Name), "name": cty.StringVal(s.Name), "value": cty.StringVal(value)})
}

func readSecret(ctx context.Context, client *api.Client, state object) (*stored, error) {
	secret, err := client.Secret(ctx, state.text("name"))
	if err != nil {
		return nil, ignoreMissing(err)
	} else if !utf8.Valid(secret.Value) {
		return nil, fmt.Errorf("secret %q is not text, which is all that Terraform can hold; manage it with `muster secret`", secret.Name)
	}
	return storedSecret(secret.SecretStatus, string(secret.Value)), nil
}

func writeSecret(ctx context.Context, client *api.Client, plan object, at revision) (*stored, error) {
	expect, what := "", "secret "+plan.text("name")
	if at[""] != 0 {
		expect = fmt.Sprintf("%016x", at[""])
	}
	status, err := client.PutSecret(ctx, plan.text("name"), []byte(plan.text("value")), &expect)
	if api.CodeOf(err) == api.Conflict {
		if now, unread := readSecret(ctx, client, plan); unread == nil {
			err = cmp.Or(checkRevision(what, at[""], cmp.Or(now, &stored{}).revision[""]), err)
		}
	}
	if err != nil {
		return nil, err
	}
	return storedSecret(status, plan.text("value")), nil
}
