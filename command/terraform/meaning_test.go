package terraform

import (
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
)

// parse reads a resource from JSON, in which "?" is a text that is not known yet.
func parse(k *kind, text string) object {
	value := must(ctyjson.Unmarshal([]byte(text), k.fields.valueType()))
	return objectOf(must(cty.Transform(value, func(_ cty.Path, v cty.Value) (cty.Value, error) {
		if v.RawEquals(cty.StringVal("?")) {
			return cty.UnknownVal(cty.String), nil
		}
		return v, nil
	})))
}

func differences(a, b object) []string {
	return slices.DeleteFunc(sortedKeys(a), func(name string) bool { return a[name].RawEquals(b[name]) })
}

func TestRefusalsPointAtTheirAttribute(t *testing.T) {
	const base = `"name": "web", "command": ["a"]`
	for _, tc := range []struct {
		kind                 *kind
		config, place, words string
	}{
		{fleetKind(), base + `, "replicas": -1`, "replicas", "outside 0 to"},
		{fleetKind(), base + `, "replicas": -1, "timeout": "?"`, "replicas", "outside 0 to"},
		{fleetKind(), `"name": "Web!", "command": ["a"]`, "name", "DNS label"},
		{fleetKind(), `"name": "?", "memory": "64"`, "memory", "has no unit"},
		{fleetKind(), `"name": "web", "command": ["?"], "port": [{"name": "?"}], "check": [{"name": "up"}]`, "", ""},
		{fleetKind(), base + `, "port": [{"name": "a"}, {"name": "b", "protocol": "x"}]`, "port[1].protocol", "neither"},
		{fleetKind(), base + `, "port": [{"name": "a"}, {"name": "a"}]`, "port[1]", "already taken"},
		{fleetKind(), base + `, "update": {"surge": "many"}`, "update.surge", "whole number"},
		{fleetKind(), base + `, "env": {"A": null}`, "env", "single string"},
		{fleetKind(), base + `, "labels": {"terraform-module": "m"}`, "labels", "provider_meta"},
		{jobKind(), base + `, "timeout": "0s"`, "timeout", "no time"},
		{jobKind(), `"name": "bake"`, "", "command"},
		{queueKind(), `"name": "q", "max": {"value": "200%", "type": "string"}`, "max", "outside"},
		{nodeKind(), `"name": "n", "address": "a", "meta": {"a b": "c"}`, "meta", "a b"},
		{serviceKind(), `"name": "s", "node": "n", "port": 70000`, "port", "outside"},
		{serviceKind(), `"name": "s", "node": "n", "port": 1.5`, "port", "whole"},
		{keysKind(), `"prefix": "a/", "values": {"b": null}`, "values", "null"},
		{keysKind(), `"prefix": "?", "values": {"": "?"}`, "", ""},
		{policyKind(), `"name": "p", "rules": "key \"a\" { policy = \"x\" }"`, "rules", "x"},
		{tokenKind(), `"expires_after": "-1h"`, "expires_after", "positive"},
	} {
		var diags diag.Diagnostics
		report(&diags, "Invalid", tc.kind.validate(parse(tc.kind, "{"+tc.config+"}")))
		var place, detail string
		for _, d := range diags {
			if placed, ok := d.(diag.DiagnosticWithPath); ok {
				place += placed.Path().String()
			}
			detail += d.Detail()
		}
		if place != tc.place || !strings.Contains(detail, tc.words) || (detail == "") != (tc.words == "") {
			t.Errorf("%s: got %q at %q, want %q at %q", tc.config, detail, place, tc.words, tc.place)
		}
	}
}

func TestDriftIsOnlyWhatChanged(t *testing.T) {
	k := fleetKind()
	const base = `"name": "web", "command": ["a"], "lost_after": "60s", "cpu": 0.1, "tags": []`
	state := parse(k, "{"+base+`, "memory": "1024MiB"}`)
	for outside, want := range map[string][]string{
		`"memory": "1GiB"`: nil,
		`"memory": "2GiB"`: {"memory"},
		`"memory": "1GiB", "labels": {"terraform-module": "m"}`: nil,
		`"memory": "1GiB", "port": [{"name": "http"}]`:          {"port"},
		`"memory": "1GiB", "update": {"strategy": "recreate"}`:  {"update"},
	} {
		found := &stored{values: must(k.normalize(parse(k, "{"+base+", "+outside+"}")))}
		refreshed := k.stateOf(found, state)
		if got := differences(state, refreshed); !slices.Equal(got, want) {
			t.Errorf("%s: %q drifted, want %q", outside, got, want)
		}
	}
}

func TestPlans(t *testing.T) {
	k := fleetKind()
	const base = `"name": "web", "command": ["a"]`
	prior := parse(k, "{"+base+`, "grace": "60s", "env": {"A": "b"}, "env_versions": {"A": 1}, "id": "web", "revision": 1, "stopped": false}`)
	for name, tc := range map[string]struct {
		config                    string
		imported, stopped, failed bool
		want                      []string
	}{
		"another spelling":            {config: `"grace": "1m", "env": {"A": "b"}`},
		"another value":               {config: `"grace": "2m", "env": {"A": "b"}`, want: []string{"grace", "revision"}},
		"a spelling and an unknown":   {config: `"grace": "1m", "env": {"A": "?"}`, want: []string{"env", "env_versions", "revision"}},
		"an option":                   {config: `"grace": "60s", "env": {"A": "b"}, "detach": true`, want: []string{"detach"}},
		"a secret removed":            {config: `"grace": "60s"`, want: []string{"env", "env_versions", "revision"}},
		"an imported secret left out": {config: `"grace": "60s"`, imported: true},
		"an imported secret cleared":  {config: `"grace": "60s", "env": {}`, imported: true, want: []string{"env", "env_versions", importedSecrets, "revision"}},
		"an imported secret given":    {config: `"grace": "60s", "env": {"A": "b"}`, imported: true, want: []string{importedSecrets}},
		"after a failure":             {config: `"grace": "60s", "env": {"A": "b"}`, failed: true, want: []string{"revision"}},
		"stopped by somebody":         {config: `"grace": "60s", "env": {"A": "b"}`, stopped: true, want: []string{"revision", "stopped"}},
	} {
		before := prior.with(object{"stopped": cty.BoolVal(tc.stopped)})
		if tc.imported {
			before = k.fields.markImported(before)
		}
		if got := differences(before, k.plan(parse(k, "{"+base+", "+tc.config+"}"), before, tc.failed)); !slices.Equal(got, tc.want) {
			t.Errorf("%s: the plan changes %q, want %q", name, got, tc.want)
		}
	}
}

func TestAnImportedFileKeepsItsOwnContent(t *testing.T) {
	k := fleetKind()
	files := func(blocks string) object { return parse(k, `{"name": "web", "command": ["a"], "file": [`+blocks+`]}`) }
	prior := files(`{"path": "a", "content": "one"}, {"path": "b", "content": "two"}, {"path": "c", "content": "old"}`)
	config := files(`{"path": "new"}, {"path": "c", "kv": "c"}, {"path": "b"}, {"path": "a", "content": "three"}`)
	want := files(`{"path": "new"}, {"path": "c", "kv": "c"}, {"path": "b", "content": "two"}, {"path": "a", "content": "three"}`)
	plan := k.plan(config, k.fields.markImported(prior), false)
	if !plan["file"].RawEquals(want["file"]) || !slices.Equal(plan.texts(importedSecrets), []string{"file.b.content"}) {
		t.Errorf("after an import the plan has %#v, and keeps %q", plan["file"], plan.texts(importedSecrets))
	}
	if got := k.plan(config, prior, false)["file"]; !got.RawEquals(config["file"]) {
		t.Errorf("without an import the plan has %#v", got)
	}
}
