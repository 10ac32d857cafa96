package terraform

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/zclconf/go-cty/cty"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func keysKind() *kind {
	return &kind{
		name: "keys", about: "Keys and their values. Other keys with the same prefix are left alone, except that an import takes them all.",
		identify: identifyBy("prefix"), normalize: normalizeKeys, read: readKeys, write: writeKeys, remove: removeKeys,
		fields: fields{
			{name: "prefix", of: cty.String, required: true, fixed: true, about: "What goes before each name, such as `\"app/\"`"},
			{name: "values", of: textMap, required: true, sensitive: true, about: "The text of each key, by the rest of its name"},
			versionsField("versions", "values"), importedSecretsField(), idField("The prefix"),
		},
	}
}

func normalizeKeys(o object) (object, error) {
	values := o.pairs("values")
	if isGiven(o["values"]) && len(values) == 0 {
		return nil, refuse("values", "there is no key; add one, or remove the resource")
	}
	var refusals []error
	for _, name := range sortedKeys(values) {
		op := wire.KVOp{Verb: wire.KVSet, Key: o.text("prefix") + name, Value: []byte(values[name])}
		if objectOf(o["values"])[name].IsNull() {
			refusals = append(refusals, refuse("values", `%q is null; give it a value, such as "", or leave it out`, name))
		} else if o["prefix"].IsKnown() {
			refusals = append(refusals, at("values", op.Normalize()))
		}
	}
	return object{"prefix": o["prefix"], "values": pairs(values)}, errors.Join(refusals...)
}

// storedKeys returns nil if there are no entries.
func storedKeys(prefix string, entries []api.Entry) (*stored, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	values, indexes := map[string]string{}, revision{}
	for _, entry := range entries {
		if !utf8.Valid(entry.Value) {
			return nil, fmt.Errorf("the value of key %q is not text, which is all that Terraform can hold; encode it, or move it", entry.Key)
		}
		name := strings.TrimPrefix(entry.Key, prefix)
		values[name], indexes[name] = string(entry.Value), entry.ModifyIndex
	}
	return &stored{values: object{"id": cty.StringVal(prefix), "prefix": cty.StringVal(prefix), "values": pairs(values)}, revision: indexes}, nil
}

// readNamed asks for each key by name, since a prefix may have far more, and some that the token may not see.
func readNamed(ctx context.Context, client *api.Client, prefix string, names []string) (map[string]api.Entry, error) {
	found := map[string]api.Entry{}
	for _, name := range names {
		entry, _, err := client.Key(ctx, prefix+name, api.Query{})
		if err != nil {
			return nil, err
		} else if entry != nil {
			found[entry.Key] = *entry
		}
	}
	return found, nil
}

func readKeys(ctx context.Context, client *api.Client, state object) (*stored, error) {
	prefix := state.text("prefix")
	if state["values"].IsNull() { // it is being imported
		return readTree(ctx, client, prefix)
	}
	found, err := readNamed(ctx, client, prefix, sortedKeys(state.pairs("values")))
	if err != nil {
		return nil, err
	}
	return storedKeys(prefix, slices.Collect(maps.Values(found)))
}

func readTree(ctx context.Context, client *api.Client, prefix string) (*stored, error) {
	entries, _, err := client.Strict().Tree(ctx, prefix, api.Query{})
	if err != nil {
		return nil, err
	}
	return storedKeys(prefix, entries)
}

// writeKeys checks every key before it writes any, since the changes may not fit in one transaction.
func writeKeys(ctx context.Context, client *api.Client, plan object, at revision) (*stored, error) {
	prefix, wanted := plan.text("prefix"), plan.pairs("values")
	names := slices.Compact(slices.Sorted(slices.Values(append(sortedKeys(wanted), sortedKeys(at)...))))
	owned, err := readNamed(ctx, client, prefix, names)
	if err != nil {
		return nil, err
	}
	var changes []api.KeyChange
	for _, name := range names {
		entry, exists := owned[prefix+name]
		if err := checkRevision("key "+prefix+name, at[name], entry.ModifyIndex); err != nil {
			return nil, err
		}
		if value, stays := wanted[name]; !exists || !stays || value != string(entry.Value) {
			entry.Key, entry.Value = prefix+name, []byte(value)
			changes = append(changes, api.KeyChange{Entry: entry, Delete: !stays})
		}
	}
	failed := changeKeys(ctx, client, changes, owned)
	written, err := storedKeys(prefix, slices.Collect(maps.Values(owned)))
	return written, errors.Join(failed, err)
}

// changeKeys uses as few transactions as it can, and keeps owned true.
func changeKeys(ctx context.Context, client *api.Client, changes []api.KeyChange, owned map[string]api.Entry) error {
	for len(changes) > 0 {
		var written []api.Entry
		var err error
		count := api.FitTransaction(changes)
		if count > 0 {
			written, err = client.ChangeKeys(ctx, changes[:count])
		} else {
			count = 1
			written, err = writeAlone(ctx, client, changes[0].Entry)
		}
		if err != nil {
			return err
		}
		for _, change := range changes[:count] {
			if owned[change.Key] = change.Entry; change.Delete {
				delete(owned, change.Key)
			}
		}
		for _, entry := range written {
			entry.Value = owned[entry.Key].Value
			owned[entry.Key] = entry
		}
		changes = changes[count:]
	}
	return nil
}

// writeAlone is for a value that no transaction can hold. Such a write does not tell its index,
// so it is read back. If that fails the old index stays, and the next write is refused until a refresh.
func writeAlone(ctx context.Context, client *api.Client, entry api.Entry) ([]api.Entry, error) {
	if done, err := client.PutKey(ctx, entry, api.Precondition{Index: &entry.ModifyIndex}); !done {
		return nil, cmp.Or(err, changedSincePlan("key "+entry.Key))
	}
	if now, _, _ := client.Key(ctx, entry.Key, api.Query{}); now != nil && bytes.Equal(now.Value, entry.Value) {
		entry = *now
	}
	return []api.Entry{entry}, nil
}

func removeKeys(ctx context.Context, client *api.Client, state object) error {
	owned, err := readNamed(ctx, client, state.text("prefix"), sortedKeys(state.pairs("values")))
	if err != nil {
		return err
	}
	return changeKeys(ctx, client, structs.Each(sortedKeys(owned), func(key string) api.KeyChange {
		return api.KeyChange{Entry: api.Entry{Key: key, ModifyIndex: owned[key].ModifyIndex}, Delete: true}
	}), owned)
}
