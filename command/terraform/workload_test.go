package terraform

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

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
	lacking := []string{"Spec.Kind", "Spec.Transient"}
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
