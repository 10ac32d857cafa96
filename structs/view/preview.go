package view

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
)

// Preview says what applying would do to one queue or application.
type Preview struct {
	Kind structs.Kind
	Name string
	// Action is "created", "updated" or "unchanged".
	Action string
	// Changes is empty for one that would be created.
	Changes []Difference `json:",omitempty"`
	// Start, Replace, Stop and Keep count containers. Held counts those that are outdated and held.
	Start, Replace, Stop, Keep, Held int
	Strategy                         structs.Strategy `json:",omitempty"`
	// Runs is set for a job that would begin a new attempt.
	Runs bool `json:",omitempty"`
	// NextRuns are the first times at which a scheduled job would be due.
	NextRuns []structs.Time `codec:"next_runs,omitempty" json:",omitempty" since:"2,optional"`
	// Warnings say what of it the nodes, as they are now, could not give.
	Warnings []string `codec:"warnings,omitempty" json:",omitempty" since:"2,optional"`
}

// Difference is the change of one setting, named as in a workload file. A value that is not set is empty.
type Difference struct {
	Setting, Before, After string
	// Restarts is set if no running container can take it on.
	Restarts bool `json:",omitempty"`
}

// DiffQueues lists the settings in which two queues differ.
func DiffQueues(before, after structs.QueueSpec) []Difference {
	return diff(settingsOf(before), settingsOf(after))
}

// DiffSpecs lists the settings in which two applications differ. It shows no value from KV.
func DiffSpecs(before, after structs.Spec) []Difference {
	process := func(s structs.Spec) settings {
		return settingsOf(structs.Spec{Template: s.Template.ProcessSettings(), Placing: structs.Placing{EveryNode: s.EveryNode, Counted: s.Counted}})
	}
	was, is := process(before), process(after)
	for _, t := range []*structs.Template{&before.Template, &after.Template} {
		t.Resolved = t.ProcessSettings().Resolved // a registry's login is read at each pull
	}
	changes := diff(settingsOf(before), settingsOf(after))
	for i := range changes {
		change := &changes[i]
		change.Restarts = was[change.Setting] != is[change.Setting]
		if strings.HasPrefix(change.Setting, "kv.") {
			change.Before, change.After = conceal(change.Before, "(the old value)"), conceal(change.After, "(the new value)")
		}
	}
	return changes
}

func conceal(value, with string) string {
	if value == "" {
		return ""
	}
	return with
}

// settings holds values as text, by their paths.
type settings map[string]string

func diff(before, after settings) (changes []Difference) {
	all := maps.Clone(before)
	maps.Copy(all, after)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if before[name] != after[name] {
			changes = append(changes, Difference{Setting: name, Before: before[name], After: after[name]})
		}
	}
	return changes
}

// unnamed has the stored names that add nothing to the path of a setting.
var unnamed = []string{"template", "resources", "resolved", "cron"}

// settingsOf goes by reflection, so that no setting that is added can be missed.
func settingsOf[T structs.Spec | structs.QueueSpec](record T) settings {
	s := settings{}
	s.add("", reflect.ValueOf(record))
	return s
}

func (s settings) add(path string, v reflect.Value) {
	below := func(name string) string { return strings.Trim(path+"."+name, ".") }
	switch kind := v.Kind(); {
	case v.IsZero():
	case kind == reflect.Pointer && v.Elem().Kind() == reflect.Struct:
		s.add(path, v.Elem())
	case kind == reflect.Struct:
		for f, value := range v.Fields() {
			name := structs.SettingTagOf(f).Name
			if stored, _, _ := strings.Cut(f.Tag.Get("codec"), ","); slices.Contains(unnamed, stored) {
				name = ""
			} else if name == "-" {
				name = stored
			}
			s.add(below(name), value)
		}
	case kind == reflect.Map:
		for key, value := range v.Seq2() {
			s[below(key.String())] = show(value)
		}
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
		for _, block := range v.Seq2() { // its first field is its label
			label, rest := below(block.Field(0).String()), reflect.New(block.Type()).Elem()
			rest.Set(block)
			rest.Field(0).SetZero()
			s[label] = "{}"
			s.add(label, rest)
		}
	default:
		s[path] = show(reflect.Indirect(v))
	}
}

func show(v reflect.Value) string {
	if v.Kind() == reflect.String || v.Kind() == reflect.Slice {
		return fmt.Sprintf("%q", v)
	}
	return fmt.Sprint(v)
}
