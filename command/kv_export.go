package command

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/internal/textfile"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

var _ = declare(sectionCatalog,
	command{
		name: "kv export", arguments: "[PREFIX]", summary: "Print keys as JSON, in Consul's format", setup: kvExport,
		examples: []string{"muster kv export web/ > web.json"},
	},
	command{
		name: "kv import", arguments: "JSON|@FILE|-", summary: "Write the keys of an export, muster's or Consul's", setup: kvImport,
		examples: []string{"muster kv import @web.json"},
	},
)

// exportedKey has its value in base64.
type exportedKey struct {
	Key       string `json:"key"`
	Flags     uint64 `json:"flags"`
	Value     string `json:"value"`
	Namespace string `json:"namespace,omitempty"`
	Partition string `json:"partition,omitempty"`
}

// importedKey also takes what GET /v1/kv/?recurse adds, which is for the store to set.
type importedKey struct {
	exportedKey
	// Flags shadows the export's, to take a number in quotes or with a point, as other programs write it.
	Flags                               json.Number `json:"flags"`
	LockIndex, CreateIndex, ModifyIndex json.Number
	Session                             string
}

func kvExport(in *invocation) action {
	q := in.staleFlag()
	in.alwaysJSON()
	return in.connect(0, 1, func() error {
		entries, _, err := in.client.Tree(in.ctx, in.keyArgument(), *q)
		if err != nil {
			return err
		}
		exported := make([]exportedKey, len(entries))
		for i, e := range entries {
			exported[i] = exportedKey{Key: e.Key, Flags: e.Flags, Value: base64.StdEncoding.EncodeToString(e.Value)}
		}
		encoder := json.NewEncoder(jsonEscaper{in.stdout})
		encoder.SetIndent("", "\t")
		return encoder.Encode(exported)
	})
}

func kvImport(in *invocation) action {
	prefix := in.flags.String("prefix", "", "put the keys under this `folder`")
	return in.connect(1, 1, func() error {
		data, err := in.readData(in.args[0])
		if err != nil {
			return err
		}
		if *prefix = strings.Trim(*prefix, "/"); *prefix != "" {
			*prefix += "/"
		}
		entries, err := parseExport(data, *prefix)
		if err != nil {
			if string(data) == in.args[0] {
				err = fmt.Errorf("%w (to name a file, write @FILE)", err)
			}
			return fmt.Errorf("nothing was imported: %w", err)
		}
		for i, entry := range entries {
			if _, err := in.client.PutKey(in.ctx, entry, api.Precondition{}); err != nil {
				return fmt.Errorf("stopped at key %q with %d of %d imported, and may be run again: %w", entry.Key, i, len(entries), err)
			}
			in.say("Imported: %s", oneLine(entry.Key))
			if entry.Session != "" {
				in.warn("key %q was locked by a session; its value is imported, and its lock is not", entry.Key)
			}
		}
		return nil
	})
}

// parseExport checks every entry, so that a bad file is not imported in part.
func parseExport(data []byte, prefix string) ([]api.Entry, error) {
	data, err := textfile.Decode(data)
	if err != nil {
		return nil, err
	}
	var exported []importedKey
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&exported); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			err = fmt.Errorf("line %d: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
		} else if kind, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			err = fmt.Errorf("line %d: %s cannot be a JSON %s", 1+bytes.Count(data[:kind.Offset], []byte("\n")), cmp.Or(strings.TrimPrefix(kind.Field, "exportedKey."), "this"), kind.Value)
		} else if errors.Is(err, io.EOF) {
			err = errors.New("this one is empty")
		}
		return nil, fmt.Errorf(`an export is a JSON list of {"key", "flags", "value"}: %w`, err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("there is more after the export's list; import one at a time")
	}
	entries := make([]api.Entry, len(exported))
	for i, e := range exported {
		value, err := base64.StdEncoding.DecodeString(e.Value)
		if err != nil {
			return nil, fmt.Errorf("the value of key %q is not base64: %w", e.Key, err)
		}
		flags, err := strconv.ParseUint(strings.TrimSuffix(cmp.Or(e.Flags.String(), "0"), ".0"), 10, 64)
		if err != nil {
			return nil, fmt.Errorf("the flags of key %q are %s; give a whole number from 0 to 2^64-1", e.Key, e.Flags)
		}
		op := wire.KVOp{Verb: wire.KVSet, Value: value}
		if e.Key != "" {
			op.Key = prefix + e.Key
		}
		if err := cmp.Or(op.Normalize(), structs.Tenancy{Namespace: e.Namespace, Partition: e.Partition}.Validate()); err != nil {
			return nil, fmt.Errorf("entry %d: %w", i+1, err)
		}
		entries[i] = api.Entry{Key: op.Key, Flags: flags, Value: value, Session: e.Session}
	}
	return entries, nil
}
