package terraform

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"unicode/utf8"

	"github.com/zclconf/go-cty/cty"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
)

func keysKind() *kind {
	return &kind{
		name: "keys", about: "Keys and their values. Other keys with the same prefix are left alone, except that an import takes them all.",
		identify: identifyBy("prefix"), normalize: normalizeKeys, read: readKeys, write: writeKeys, remove: removeKeys,
		fields: fields{
			{name: "prefix", of: cty.String, required: true, fixed: true, about: "What goes before each name, such as `\"app/\"`"},
			{name: "values", of: textMap, required: true, about: "The text of each key, by the rest of its name"},
			idField("The prefix"),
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
		op := structs.KVOp{Verb: structs.KVSet, Key: o.text("prefix") + name, Value: []byte(values[name])}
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

// readKeys asks for each key by name, since a prefix may have far more, and some that the token may not see.
func readKeys(ctx context.Context, client *api.Client, state object) (*stored, error) {
	prefix := state.text("prefix")
	if state["values"].IsNull() { // it is being imported
		return readTree(ctx, client, prefix)
	}
	var entries []api.Entry
	for name := range state.pairs("values") {
		entry, _, err := client.Key(ctx, prefix+name, api.Query{})
		if err != nil {
			return nil, err
		} else if entry != nil {
			entries = append(entries, *entry)
		}
	}
	return storedKeys(prefix, entries)
}

func readTree(ctx context.Context, client *api.Client, prefix string) (*stored, error) {
	entries, _, err := client.Strict().Tree(ctx, prefix, api.Query{})
	if err != nil {
		return nil, err
	}
	return storedKeys(prefix, entries)
}

// writeKeys checks every key before it writes any, and then writes each that differs, with check-and-set.
func writeKeys(ctx context.Context, client *api.Client, plan object, at revision) (*stored, error) {
	prefix, wanted := plan.text("prefix"), plan.pairs("values")
	names := revision{}
	for name := range wanted {
		names[name] = 0
	}
	maps.Copy(names, at)
	owned := map[string]api.Entry{}
	for _, name := range sortedKeys(names) {
		entry, _, err := client.Key(ctx, prefix+name, api.Query{})
		if entry != nil {
			owned[name] = *entry
		}
		if err == nil {
			err = checkRevision("key "+prefix+name, at[name], owned[name].ModifyIndex)
		}
		if err != nil {
			return nil, err
		}
	}
	var failed error
	for _, name := range sortedKeys(names) {
		if failed = changeKey(ctx, client, prefix, name, wanted, owned); failed != nil {
			break
		}
	}
	written, err := storedKeys(prefix, each(sortedKeys(owned), func(name string) api.Entry { return owned[name] }))
	return written, errors.Join(failed, err)
}

// changeKey makes one key as it is wanted, and keeps owned true.
func changeKey(ctx context.Context, client *api.Client, prefix, name string, wanted map[string]string, owned map[string]api.Entry) error {
	entry, exists := owned[name]
	value, stays := wanted[name]
	if exists && stays && value == string(entry.Value) {
		return nil
	}
	entry.Key, entry.Value = prefix+name, []byte(value)
	var done bool
	var err error
	if stays {
		done, err = client.PutKey(ctx, entry, api.Precondition{Index: &entry.ModifyIndex})
	} else {
		done, err = client.DeleteKey(ctx, entry.Key, &entry.ModifyIndex)
	}
	switch {
	case err != nil:
		return err
	case !done:
		return fmt.Errorf("somebody has just changed key %s; plan again", entry.Key)
	case !stays:
		delete(owned, name)
		return nil
	}
	// A write does not tell its index. With the old one, the next write is refused until a refresh.
	now, _, err := client.Key(ctx, entry.Key, api.Query{})
	if now != nil && string(now.Value) == value {
		entry = *now
	}
	owned[name] = entry
	return err
}

func removeKeys(ctx context.Context, client *api.Client, state object) error {
	for name := range state.pairs("values") {
		if _, err := client.DeleteKey(ctx, state.text("prefix")+name, nil); err != nil {
			return err
		}
	}
	return nil
}
