package terraform

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/workload"
)

func applications() map[structs.Kind]application {
	return map[structs.Kind]application{
		structs.Fleet: {structs.Fleet, workload.KindOutline(structs.Fleet)},
		structs.Job:   {structs.Job, workload.KindOutline(structs.Job)},
	}
}

// eachLeaf gives each innermost field of v in turn a value, and calls check with its name before and after.
func eachLeaf(name string, v reflect.Value, check func(name string, change func())) {
	switch v.Kind() {
	case reflect.Struct:
		for field, inner := range v.Fields() {
			if field.Tag.Get("json") != "-" {
				eachLeaf(name+"."+field.Name, inner, check)
			}
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		eachLeaf(name, v.Elem(), check)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		eachLeaf(name, v.Index(0), check)
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		check(name, func() { v.SetMapIndex(reflect.ValueOf("a"), reflect.Zero(v.Type().Elem())) })
	case reflect.String:
		check(name, func() { v.SetString("a") })
	case reflect.Bool:
		check(name, func() { v.SetBool(true) })
	default:
		check(name, func() { v.Set(reflect.ValueOf(7).Convert(v.Type())) })
	}
}

func TestEveryWorkloadFieldHasACounterpart(t *testing.T) {
	// The kind is the resource's type, and a job that is forgotten would run again at each apply.
	// Only such a job has a terminal, or a caller that writes its input.
	lacking := []string{"Spec.Kind", "Spec.Transient", "Spec.Template.Terminal.Rows", "Spec.Template.Terminal.Columns", "Spec.Template.Stdin"}
	var spec structs.Spec
	var queue structs.QueueSpec
	apps, fleet, job, q := applications(), fleetKind(), jobKind(), queueKind()
	shown := func() []object {
		return []object{
			fleet.fields.complete(apps[structs.Fleet].settings(spec)), job.fields.complete(apps[structs.Job].settings(spec)),
			q.fields.complete(queues{workload.QueueOutline()}.settings(queue)),
		}
	}
	check := func(name string, change func()) {
		before := shown()
		change()
		hidden := slices.EqualFunc(before, shown(), func(a, b object) bool { return a.value().RawEquals(b.value()) })
		if hidden && !slices.Contains(lacking, name) {
			t.Errorf("%s does not show in any resource; give it a setting in package workload", name)
		}
	}
	eachLeaf("Spec", reflect.ValueOf(&spec).Elem(), check)
	eachLeaf("QueueSpec", reflect.ValueOf(&queue).Elem(), check)
}

const unusual = `
queue "split" {
  guarantee = { cpu = "12.5%", memory = "40%" }
  max       = "80%"
  labels    = { team = "a" }
}
fleet "odd" {
  command   = ["a", ""]
  memory    = "1234567 B"
  resources = { gpu = 2 }
  constraint "zone" { not_in = ["b"] }
  file "empty" {}
  update {
    canaries = "10%"
    deadline = "0s"
  }
  buffer { ready = 4 }
}
fleet "none" {
  command = ["a"]
  count   = 0
}
job "nightly" {
  command  = ["a"]
  schedule = "@daily"
  retries  = 2
}`

func TestWorkloadFilesSurviveTheRoundTrip(t *testing.T) {
	files := []*workload.File{must(workload.Parse("unusual.hcl", []byte(unusual)))}
	for _, path := range slices.Concat(must(filepath.Glob("../../examples/*.hcl")), must(filepath.Glob("../../structs/workload/testdata/*.hcl"))) {
		files = append(files, must(workload.Read(path)))
	}
	overTheWire := func(fs fields, o object) object { return fs.decode(fs.encode(o)) }
	for _, file := range files {
		for _, spec := range file.Specs {
			a := applications()[spec.Kind]
			if got, err := a.spec(overTheWire(a.asKind().fields, a.settings(spec))); err != nil || !reflect.DeepEqual(got, spec) {
				t.Errorf("%s came back with error %v as\n%+v, not as\n%+v", spec.Name, err, got, spec)
			}
		}
		for _, queue := range file.Queues {
			q := queues{workload.QueueOutline()}
			got, err := workload.ReadQueue(q.outline, overTheWire(queueKind().fields, q.settings(queue)).value())
			if err != nil || !reflect.DeepEqual(got, queue) {
				t.Errorf("queue %s came back with error %v as\n%+v, not as\n%+v", queue.Name, err, got, queue)
			}
		}
	}
}

func TestNoSettingIsOfferedToAKindThatRefusesIt(t *testing.T) {
	for kind, a := range applications() {
		for _, o := range a.outline {
			lines := structs.Each([]string{`1`, `true`, `"1s"`, `"carrier"`, `"@daily"`, `["a"]`, `{ a = 1 }`}, func(value string) string { return o.Name + " = " + value })
			for _, line := range append(lines, o.Name+` "a" {}`, o.Name+` {}`, o.Name+` { deadline = "1m" }`) {
				_, err := workload.Parse("f.hcl", fmt.Appendf(nil, "%s \"a\" {\ncommand = [\"a\"]\n%s\n}", kind, line))
				if strings.Contains(fmt.Sprint(err), "make this a") {
					t.Errorf("muster_%s offers %s: %v", kind, o.Name, err)
				}
			}
		}
	}
}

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
